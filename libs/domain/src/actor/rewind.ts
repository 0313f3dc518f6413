import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type ActorRecord, ActorState, PointCause, SleepCause } from '#protocol';
import { hasEvent } from '../event-names.js';
import { recordFailure } from '../failures.js';
import { present } from '../kind.js';
import { missing } from '../timeline/points.js';
import type { ActorEvent } from './actor-kind.js';
import { checkRoomForPoint, lastPointAmong, nextPointId, type PointCommand, storing } from './points.js';
import { wrongState } from './refusals.js';
import { bootsAfreshOnUndo, pointOfUpgrade, upgraded } from './upgrade.js';

export type RewindCommand = {
  operationId: string;
  target: pb.PointRecord;
  principal: string;
  note: string;
  requestId: string;
  undoesUpgrade?: boolean;
};

/** The name of each point that a rewind leaves behind. */
const undoName = 'undo';

export const hasRewound = ({ timeline }: ActorRecord, requestId: string): boolean =>
  timeline?.lastRewind?.requestId === requestId;

/** No events means that it has been done, or that the caller is to wait for the operation under way. */
export function rewind(
  actor: ActorRecord,
  { target, undoesUpgrade, ...command }: RewindCommand,
): ActorEvent[] {
  if (actor.state === ActorState.DELETING) throw wrongState('rewind', actor);
  if (actor.operation || hasRewound(actor, command.requestId)) return [];
  checkRoomForPoint('rewind', actor);
  const { operationId } = command;
  const content = present(target.content);
  const started = create(pb.ActorRewindStartedSchema, {
    ...command,
    point: target.point,
    content: undoesUpgrade && bootsAfreshOnUndo(actor) ? { ...content, bootsAfresh: true } : content,
  });
  return actor.state === ActorState.RUNNING || actor.state === ActorState.PAUSED
    ? [create(pb.ActorSuspendStartedSchema, { operationId, cause: SleepCause.REWIND }), started]
    : [started];
}

/**
 * `targetIsKept`: the point of the rewind under way was still there after the actor had begun to hold its data,
 * so none of that has been collected.
 */
export type StepContext = { principal: string; targetIsKept: boolean };

/**
 * Adds to the outcome of a step what follows for the timeline. A rewind or an upgrade ends in the same commit as
 * its suspend, so no request can wake the actor between the two.
 */
export function withTimeline(actor: ActorRecord, outcome: ActorEvent[], context: StepContext): ActorEvent[] {
  const crashes = hasEvent(outcome, 'ActorCrashed');
  const { rewind: rewinding, upgrade } = (!crashes && actor.operation) || {};
  const undo: PointCommand | undefined =
    rewinding && context.targetIsKept
      ? { cause: PointCause.REWIND, name: undoName, note: rewinding.note, principal: rewinding.principal }
      : undefined;
  const thenRewind = (saving: ActorEvent[]): ActorEvent[] =>
    rewinding ? [...saving, undo ? rewound(rewinding, saving) : aborted(actor, rewinding)] : saving;
  return outcome.flatMap((event) => {
    if (event.$typeName === 'torpor.v1.ActorSuspended') {
      const wanted = upgrade ? pointOfUpgrade(upgrade) : undo;
      const saving = storing(actor, event, { principal: context.principal, wanted });
      return upgrade ? upgraded(actor, upgrade, saving) : thenRewind(saving);
    }
    if (event.$typeName === 'torpor.v1.ActorReverted' && rewinding)
      return thenRewind(undo ? [create(pb.ActorPointKeptSchema, { ...undo, id: nextPointId(actor) })] : []);
    return [event];
  });
}

function rewound({ point, content, requestId }: pb.ActorRewindStarted, saving: ActorEvent[]): ActorEvent {
  return create(pb.ActorRewoundSchema, { point, content, requestId, undoPoint: lastPointAmong(saving) });
}

const aborted = (actor: ActorRecord, { point }: pb.ActorRewindStarted): ActorEvent =>
  create(pb.ActorRewindAbortedSchema, { failure: recordFailure(missing(actor, present(point).id)) });
