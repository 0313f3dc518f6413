import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type ActorRecord, ActorState } from '#protocol';
import type { ActorEvent } from './actor-kind.js';

// A checkpoint is no operation: the actor stays RUNNING, and whatever else happens to it comes first.

/** It takes the place of an earlier one whose end was never recorded. */
export function startCheckpoint(
  actor: ActorRecord,
  command: { epoch: number; snapshotId: string },
): ActorEvent[] {
  if (actor.state !== ActorState.RUNNING || actor.epoch !== command.epoch) return [];
  return [create(pb.ActorCheckpointStartedSchema, { snapshotId: command.snapshotId })];
}

export const concludeCheckpoint = (
  actor: ActorRecord,
  snapshotId: string,
  outcome: ActorEvent[],
): ActorEvent[] => (actor.checkpointId === snapshotId ? outcome : []);
