import { create } from '@bufbuild/protobuf';
import { timestampMs } from '@bufbuild/protobuf/wkt';
import * as pb from '#protocol';
import { type ActorRecord, ActorState, SleepCause, WorkerLossCause } from '#protocol';
import { recordFailure } from '../failures.js';
import { present } from '../kind.js';
import type { ActorEvent } from './actor-kind.js';
import { isInsistent } from './lifecycle-events.js';
import { diskLimitReason } from './max-disk.js';
import { holderOf } from './placement.js';

/**
 * An outcome counts only for the step that is still under way, so a late answer changes nothing. `seen` is the
 * actor as the step found it: the two steps of a suspend share one operation, and differ by the capture.
 */
export function conclude(actor: ActorRecord, seen: ActorRecord, outcome: ActorEvent[]): ActorEvent[] {
  const isSameStep =
    actor.operation?.id === present(seen.operation).id && actor.capture?.id === seen.capture?.id;
  return isSameStep ? outcome : [];
}

/** Why the operation or checkpoint failed, if it was the actor's last to end and did. */
export const failureOf = (
  actor: ActorRecord | undefined,
  operationId: string,
): pb.OperationFailure | undefined =>
  actor?.outcome?.operationId === operationId ? actor.outcome.failure : undefined;

/** An actor that is being reverted or deleted loses its sandbox anyway. */
const isBeingDiscarded = ({ state }: ActorRecord): boolean =>
  state === ActorState.REVERTING || state === ActorState.DELETING;

export function crash(actor: ActorRecord, command: { epoch: number; crash: pb.CrashReport }): ActorEvent[] {
  if (actor.placement?.epoch !== command.epoch || isBeingDiscarded(actor)) return [];
  return [create(pb.ActorCrashedSchema, { crash: command.crash })];
}

const lossStories: Record<WorkerLossCause, string> = {
  [WorkerLossCause.UNSPECIFIED]: 'was lost',
  [WorkerLossCause.SILENT]: 'stopped sending heartbeats',
  [WorkerLossCause.RESTARTED]: 'was restarted',
  [WorkerLossCause.STOPPED]: 'stopped before the actor could be saved',
  [WorkerLossCause.DELETED]: 'was deleted',
};

/**
 * A sandbox ends with its lease. A capture lasts as long as its worker may come back with the same disk, and
 * one on a worker that is back already may be newer than the loss.
 */
export function loseWorker(
  actor: ActorRecord,
  worker: string,
  loss: pb.WorkerLost,
  { isBack } = { isBack: false },
): ActorEvent[] {
  if (holderOf(actor) !== worker || isBeingDiscarded(actor) || actor.state === ActorState.CRASHED) return [];
  const diskIsGone =
    !isBack && (loss.cause === WorkerLossCause.SILENT || loss.cause === WorkerLossCause.DELETED);
  if (actor.placement ? actor.placement.lease?.id !== loss.leaseId : !diskIsGone) return [];
  const message = `Its worker "${worker}" ${lossStories[loss.cause]}.`;
  if (
    actor.state === ActorState.RESUMING &&
    !(actor.capture && diskIsGone) &&
    loss.cause !== WorkerLossCause.DELETED
  ) {
    // It has served nothing yet, so it can sleep on and wake elsewhere.
    const failure = recordFailure({ code: 'UNAVAILABLE', reason: 'WORKER_REFUSED', message });
    return [create(pb.ActorResumeAbortedSchema, { failure })];
  }
  return [create(pb.ActorCrashedSchema, { crash: { reason: 'WORKER_LOST', message } })];
}

/** Ends a suspend whose capture cannot be stored. No events means that it is to be tried on. */
export function giveUpUpload(
  { capture }: ActorRecord,
  { why, workerIsGone }: { why: string; workerIsGone: boolean },
): ActorEvent[] {
  const { memoryFailure } = present(capture);
  if (!memoryFailure) {
    const message = `The actor is left paused on its worker. ${why}`;
    const failure = recordFailure({ code: 'UNAVAILABLE', reason: 'UPLOAD_FAILED', message });
    return [create(pb.ActorSuspendAbortedSchema, { failure })];
  }
  // Left paused, it would wake without its memory as if nothing had happened.
  const message = `Its memory could not be saved (${memoryFailure}), nor its durable directories stored. ${why}`;
  return workerIsGone
    ? [create(pb.ActorCrashedSchema, { crash: { reason: 'CAPTURE_FAILED', message } })]
    : [];
}

/** Why an actor whose capture has been stored must not wake as if nothing had happened, if that is so. */
export function crashAfterUpload({ memoryFailure, diskExcess }: pb.LocalCapture): pb.CrashReport | undefined {
  if (!memoryFailure && !diskExcess) return undefined;
  const saved = memoryFailure
    ? `Its memory could not be saved (${memoryFailure}). Its durable directories were, and a revert boots it afresh with them.`
    : 'It was saved as it stood, and a revert goes on from there.';
  return create(pb.CrashReportSchema, {
    reason: diskExcess ? diskLimitReason : 'CAPTURE_FAILED',
    message: `${diskExcess} ${saved}`.trim(),
  });
}

const failuresBeforeLastChance = 3;

/** Whether the actor's sandbox is to end with the suspend under way, saved or not. */
export function isLastChance({ operation, failedCaptures }: ActorRecord, patienceMs: number): boolean {
  const { sleepCause, startTime } = present(operation);
  if (sleepCause === SleepCause.WORKER_STOPPING || sleepCause === SleepCause.DISK_LIMIT) return true;
  if (!failedCaptures || !isInsistent(sleepCause)) return false;
  const failingForMs = timestampMs(present(startTime)) - timestampMs(present(failedCaptures.since));
  return failedCaptures.count >= failuresBeforeLastChance && failingForMs >= patienceMs;
}

/** Whether a capture on a worker's disk is, or is about to be, the actor's only copy. */
export const needsCapture = (actor: ActorRecord, captureId: string): boolean =>
  actor.state !== ActorState.CRASHED &&
  [actor.capture?.id, actor.operation?.id, actor.checkpointId].includes(captureId);
