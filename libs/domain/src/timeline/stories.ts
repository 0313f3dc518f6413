import * as pb from '#protocol';
import type { ActorEvent } from '../actor/actor-kind.js';
import { nameOfEvent } from '../event-names.js';
import { formatRef, refOf } from '../kind.js';

type Story = Pick<pb.HistoryEntry, 'type' | 'detail' | 'point'>;

const detailLimit = 300;

const words = (name: string | undefined): string =>
  name === 'UNSPECIFIED' ? '' : (name ?? '').toLowerCase().replaceAll('_', ' ');

const listed = (...parts: (string | undefined)[]): string => parts.filter(Boolean).join(', ');

const quoted = (text: string): string => text && `"${text}"`;

/** An event as an actor's history shows it. */
export function storyOf(event: ActorEvent): Story {
  const detail = [...detailOf(event)].slice(0, detailLimit).join('');
  return { type: nameOfEvent(event), detail, point: pointOf(event) ?? '' };
}

function pointOf(event: ActorEvent): string | undefined {
  switch (event.$typeName) {
    case 'torpor.v1.ActorPointKept':
    case 'torpor.v1.ActorPointFiled':
      return event.id;
    case 'torpor.v1.ActorRewindStarted':
    case 'torpor.v1.ActorRewound':
      return event.point?.id;
    default:
      return undefined;
  }
}

function detailOf(event: ActorEvent): string {
  switch (event.$typeName) {
    case 'torpor.v1.ActorReserved':
    case 'torpor.v1.ActorTemplateChanged':
      return `template ${formatRef(refOf(event.template?.metadata))}`;
    case 'torpor.v1.ActorUpgradeStarted':
      return `to template ${formatRef(refOf(event.change?.template?.metadata))}`;
    case 'torpor.v1.ActorForked':
      return `from point ${event.point} of ${event.sourceName}`;
    case 'torpor.v1.ActorResumeStarted':
      return listed(words(pb.WakeCause[event.cause]), `on ${event.placement?.assignment?.worker?.name}`);
    case 'torpor.v1.ActorSuspendStarted':
      return words(pb.SleepCause[event.cause]);
    case 'torpor.v1.ActorSuspended':
    case 'torpor.v1.ActorCheckpointed':
      return `stored ${Math.ceil(Number(event.snapshot?.writtenBytes) / 1024)} KiB`;
    case 'torpor.v1.ActorRevertStarted':
      return event.automatic ? 'recover: auto' : 'command';
    case 'torpor.v1.ActorCrashed':
      return `${event.crash?.reason}: ${event.crash?.message}`;
    case 'torpor.v1.ActorHeld':
      return quoted(event.reason);
    case 'torpor.v1.ActorPointKept':
      return listed(
        words(pb.PointCause[event.cause]),
        event.name && `named ${event.name}`,
        quoted(event.note),
      );
    case 'torpor.v1.ActorRewindStarted':
      return quoted(event.note);
    case 'torpor.v1.ActorRewound':
      return `point ${event.undoPoint} undoes it`;
    default:
      return ('failure' in event && event.failure?.message) || '';
  }
}
