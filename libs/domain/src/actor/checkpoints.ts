import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type ActorRecord, ActorState } from '#protocol';
import { isGoldenActor } from '../template/golden.js';
import type { ActorEvent } from './actor-kind.js';
import { type PointCommand, storing } from './points.js';
import { type Verb, wrongState } from './refusals.js';
import { commitScopeOf } from './start-plan.js';
import { buildingGolden, checkSomethingIsKept } from './verbs.js';

// A checkpoint is no operation: the actor stays RUNNING, and whatever else happens to it comes first.

/** It takes the place of an earlier one whose end was never recorded: of any, or of the one that it `replaces`. */
export function startCheckpoint(
  actor: ActorRecord,
  command: { epoch: number; snapshotId: string; replaces?: string },
): ActorEvent[] {
  if (actor.state !== ActorState.RUNNING || actor.epoch !== command.epoch) return [];
  if (actor.checkpointId && actor.checkpointId !== (command.replaces ?? actor.checkpointId)) return [];
  return [create(pb.ActorCheckpointStartedSchema, { snapshotId: command.snapshotId })];
}

export function concludeCheckpoint(
  actor: ActorRecord,
  snapshotId: string,
  outcome: ActorEvent[],
  keeping: { principal: string; wanted?: PointCommand },
): ActorEvent[] {
  if (actor.checkpointId !== snapshotId) return [];
  return outcome.flatMap((event) =>
    event.$typeName === 'torpor.v1.ActorCheckpointed' ? storing(actor, event, keeping) : [event],
  );
}

/** Refuses an actor whose present state cannot become a point. */
export function checkMayBeKept(verb: Verb, actor: ActorRecord): void {
  if (isGoldenActor(actor)) throw buildingGolden(verb, actor);
  if (actor.state === ActorState.CRASHED || actor.state === ActorState.DELETING)
    throw wrongState(verb, actor);
  if (actor.state === ActorState.RUNNING) checkSomethingIsKept(verb, actor, commitScopeOf(actor));
}

/** Whether the actor's last snapshot has all that it had done when it was `earlier`. */
export function isSavedSince(actor: ActorRecord, earlier: ActorRecord): boolean {
  if (actor.state === ActorState.SUSPENDED) return true;
  const id = actor.snapshot?.id;
  const isNewer = id !== undefined && id !== earlier.snapshot?.id && id !== earlier.checkpointId;
  return actor.state === ActorState.RUNNING && isNewer;
}
