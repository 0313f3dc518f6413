import { create } from '@bufbuild/protobuf';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import { type ActorRecord, ActorState, PointCause } from '#protocol';
import { type EventName, hasEvent } from '../event-names.js';
import { isGoldenActor } from '../template/golden.js';
import type { ActorEvent } from './actor-kind.js';
import { cannot, type Verb } from './refusals.js';

// A point is made by an event of its actor, which so never lets go of the data. It is filed afterwards.

export type PointCommand = {
  cause: PointCause;
  principal: string;
  name?: string;
  note?: string;
  sleepCause?: pb.SleepCause;
};

/** Filing takes milliseconds, so only a fault or a flood makes this many wait. */
const unfiledLimit = 8;

export const hasRoomForPoint = ({ timeline }: ActorRecord): boolean =>
  (timeline?.unfiled.length ?? 0) < unfiledLimit;

export function checkRoomForPoint(verb: Verb, actor: ActorRecord): void {
  if (hasRoomForPoint(actor)) return;
  throw new TorporError({
    code: 'ABORTED',
    reason: 'POINTS_UNFILED',
    message: `${cannot(verb, actor)}: its latest points are still being filed. Try again.`,
  });
}

export const nextPointId = ({ timeline }: ActorRecord): string => String((timeline?.count ?? 0) + 1);

/** Keeps the actor's last snapshot, with its template. That is its present state only while it is SUSPENDED. */
export function keepPoint(actor: ActorRecord, command: PointCommand): ActorEvent[] {
  checkRoomForPoint('checkpoint', actor);
  return [create(pb.ActorPointKeptSchema, { ...command, id: nextPointId(actor) })];
}

export const lastPointAmong = (events: ActorEvent[]): string | undefined =>
  events.findLast((event) => event.$typeName === 'torpor.v1.ActorPointKept')?.id;

export const filePoint = ({ timeline }: ActorRecord, id: string): ActorEvent[] =>
  timeline?.unfiled.some(({ point }) => point?.id === id) ? [create(pb.ActorPointFiledSchema, { id })] : [];

/** By the template's settings as the actor last saw them, so that a suspend need not read the template. */
export const keepSnapshotsOf = (actor: ActorRecord): number =>
  isGoldenActor(actor) ? 0 : (actor.settings?.keepSnapshots ?? actor.templateSettings?.keepSnapshots ?? 0);

const tidiedAfter: EventName<ActorEvent>[] = ['ActorPointKept', 'ActorDeleteStarted'];
const trimmedAfter: EventName<ActorEvent>[] = [
  'ActorSuspended',
  'ActorCheckpointed',
  'ActorSettingsApplied',
  'ActorSettingsRemoved',
  'ActorTemplateSettingsRefreshed',
];

/** Whether a commit may have left points to file or to delete. */
export function leavesPoints({ state, events }: { state?: ActorRecord; events: ActorEvent[] }): boolean {
  if (!state?.timeline?.count) return false;
  const names = state.timeline.hadAutomatic ? [...tidiedAfter, ...trimmedAfter] : tidiedAfter;
  return hasEvent(events, ...names);
}

/** An actor that sleeps sees its template's settings at its next wake. */
export function refreshTemplateSettings(actor: ActorRecord, template: pb.TemplateRecord): ActorEvent[] {
  const isPinned = actor.template?.metadata?.uid === template.metadata?.uid;
  const differs = actor.templateSettings?.keepSnapshots !== template.settings?.keepSnapshots;
  return isPinned && differs && actor.placement && actor.state !== ActorState.DELETING
    ? [create(pb.ActorTemplateSettingsRefreshedSchema, { templateSettings: template.settings })]
    : [];
}

/** The id of the point that has the actor's last snapshot, or empty. That point may have been deleted. */
export const basePointOf = ({ timeline, snapshot }: ActorRecord): string =>
  timeline?.baseSnapshotId === (snapshot?.id ?? '') ? timeline.basePoint : '';

/**
 * Surrounds an event that stores a new snapshot with those that keep points: the one that is `wanted`, or else
 * what `keepSnapshots` asks for.
 */
export function storing(
  actor: ActorRecord,
  stored: pb.ActorSuspended | pb.ActorCheckpointed,
  { principal, wanted }: { principal: string; wanted?: PointCommand },
): ActorEvent[] {
  const keepsAll = keepSnapshotsOf(actor) > 0 && hasRoomForPoint(actor);
  if (!keepsAll && !wanted) return [stored];
  let id = Number(nextPointId(actor));
  const keep = (command: PointCommand): ActorEvent =>
    create(pb.ActorPointKeptSchema, { ...command, id: String(id++) });
  const wouldLoseFormer = keepsAll && actor.snapshotTime && !basePointOf(actor);
  const automatic =
    stored.$typeName === 'torpor.v1.ActorSuspended'
      ? { cause: PointCause.SUSPEND, sleepCause: actor.operation?.sleepCause, principal }
      : { cause: PointCause.PERIODIC, principal };
  return [
    ...(wouldLoseFormer ? [keep({ cause: PointCause.EARLIER, principal: '' })] : []),
    stored,
    keep(wanted ?? automatic),
  ];
}
