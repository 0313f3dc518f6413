import { create } from '@bufbuild/protobuf';
import { type Timestamp, timestampMs } from '@bufbuild/protobuf/wkt';
import * as pb from '#protocol';
import { ActorState } from '#protocol';
import type { ActorEvent } from '../actor/actor-kind.js';
import { holderOf } from '../actor/placement.js';
import { preconditionFailed, recordFailure } from '../failures.js';
import { isGoldenActor } from '../template/golden.js';
import { allBackups, type BackupEvent, backupsUnderWay } from './backup-kind.js';

type Backups = pb.BackupsRecord | undefined;

type Term = { backupId: string; expireTime: Timestamp };

export function start(record: Backups, term: Term): BackupEvent[] {
  const metadata = { ...allBackups, uid: record?.metadata?.uid ?? term.backupId };
  return [create(pb.BackupStartedSchema, { metadata, ...term })];
}

/** Only the event ends a hold, never the time alone, so clocks that disagree cannot spoil a backup unseen. */
export function renew(record: Backups, term: Term): BackupEvent[] {
  if (backupsUnderWay(record).includes(term.backupId)) return [create(pb.BackupRenewedSchema, term)];
  throw preconditionFailed(
    'BACKUP_EXPIRED',
    'The backup did not renew its hold on collection in time, so data that it needs may be gone. ' +
      "Check that this machine's clock is right, and make another.",
  );
}

export function end(record: Backups, backupId: string, { finished }: { finished: boolean }): BackupEvent[] {
  if (!backupsUnderWay(record).includes(backupId)) return [];
  return [
    finished ? create(pb.BackupFinishedSchema, { backupId }) : create(pb.BackupAbandonedSchema, { backupId }),
  ];
}

export const expire = (record: Backups, nowMs: number): BackupEvent[] =>
  Object.entries(record?.underWay ?? {})
    .filter(([, expireTime]) => timestampMs(expireTime) <= nowMs)
    .map(([backupId]) => create(pb.BackupExpiredSchema, { backupId }));

const restoredReason = 'RESTORED_FROM_BACKUP';

const isOnWorker = (actor: pb.ActorRecord): boolean =>
  holderOf(actor) !== undefined &&
  ![ActorState.CRASHED, ActorState.REVERTING, ActorState.DELETING].includes(actor.state);

/** One that is waking from the store has served nothing yet. */
export const hasUnsavedState = (actor: pb.ActorRecord): boolean =>
  isOnWorker(actor) && (actor.state !== ActorState.RESUMING || actor.capture !== undefined);

/**
 * A backup has nothing that was on a worker. An actor that had state there crashes, as it would with its
 * worker: only a revert takes an actor back to its snapshot.
 */
export function settleActor(
  actor: pb.ActorRecord,
  command: { backupTime: string; revert: boolean; operationId: string },
): ActorEvent[] {
  if (!isOnWorker(actor)) return [];
  const story = `It was ${ActorState[actor.state]} at ${command.backupTime}, the time of the backup that Torpor was restored from.`;
  if (!hasUnsavedState(actor)) {
    const failure = recordFailure({ code: 'UNAVAILABLE', reason: restoredReason, message: story });
    return [create(pb.ActorResumeAbortedSchema, { failure })];
  }
  const message = `${story} What it did after its last snapshot is lost.`;
  const crashed = create(pb.ActorCrashedSchema, { crash: { reason: restoredReason, message } });
  // A golden build would take the crash for a fault of its template.
  if (!command.revert && !isGoldenActor(actor)) return [crashed];
  return [crashed, create(pb.ActorRevertStartedSchema, { operationId: command.operationId })];
}
