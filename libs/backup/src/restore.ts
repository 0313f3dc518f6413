import { randomUUID } from 'node:crypto';
import { create, isMessage } from '@bufbuild/protobuf';
import { timestampFromDate } from '@bufbuild/protobuf/wkt';
import { Audit, openAuditStream, operatorPrincipal } from '#audit';
import {
  actorKind,
  allBackups,
  backupKind,
  backups,
  backupsUnderWay,
  identityOf,
  present,
  sweepKind,
  uploadKind,
  workerKind,
} from '#domain';
import { EventLog, patiently, ReplicatedStream, Resources, streamConfig, streamName } from '#event-store';
import { claimKey } from '#object-store';
import * as pb from '#protocol';
import { writeSealedValues } from '#vault';
import { restoreAudit } from './audit-record.js';
import type { Backup } from './backup.js';
import { restoreMessages, restorePositions } from './restore-log.js';
import { checkLogIsAbsent, checkStoresAreEmpty, restoredKey, restoringKey } from './restore-target.js';
import { beginStep, type Site, type Stores, type Task } from './site.js';
import { drain, transferEach } from './transfers.js';

export type RestoreReport = {
  actors: number;
  /** Those that had state on a worker. They have crashed, or are being reverted. */
  unsavedActors: number;
};

/**
 * Makes an empty installation what a verified backup holds. Every step is safe to repeat, and no service
 * opens the log before the last.
 */
export async function restore(
  backup: Backup,
  { nats, stores }: Site,
  task: Task & { revert: boolean },
): Promise<RestoreReport> {
  const { manifest } = backup;
  await checkStoresAreEmpty(stores, manifest, await checkLogIsAbsent(nats, manifest));
  // A new id, so that no cache or store of the old log is taken for one of this.
  const metadata = { torporLogId: randomUUID(), [restoringKey]: manifest.id };
  await ReplicatedStream.open(nats, streamName, async () => ({ ...streamConfig(nats.replicas), metadata }));
  // Again, since a service that was starting may have come first.
  const logId = present(await checkLogIsAbsent(nats, manifest));
  for (const store of stores.values()) await store.put(claimKey, Buffer.from(logId), { ifAbsent: true });
  await checkStoresAreEmpty(stores, manifest, logId);

  const log = await EventLog.open(nats, { restoring: true });
  await restoreObjects(backup, stores, task);
  await writeSealedValues(nats, backup.sealedValues());
  await restoreMessages(backup, log, task);
  await restorePositions(backup, log);
  const audit = new Audit(await openAuditStream(nats));
  await restoreAudit(backup, audit.stream, task);
  const report = await settle(backup, new Resources(log), task);
  await audit.record({
    principal: operatorPrincipal,
    action: 'restore',
    resource: 'backup',
    resourceRef: manifest.id,
    outcome: 'success',
  });
  await patiently(() =>
    log.manager.streams.update(streamName, { metadata: { torporLogId: logId, [restoredKey]: manifest.id } }),
  );
  return report;
}

async function restoreObjects(backup: Backup, stores: Stores, task: Task): Promise<void> {
  const advance = beginStep(task, 'Restoring the objects', backup.manifest.objectBytes, 'bytes');
  await drain(
    transferEach(backup.lines('objects'), { ...task, advance }, async (object, metered) => {
      const store = present(stores.get(present(backup.manifest.stores[object.store])));
      // An object is stored whole and verified, or not at all.
      if ((await store.size(object.key)) === object.size) advance(object.size);
      else await store.put(object.key, metered(backup.bytesOf(object)));
    }),
  );
}

/** Records that the workers, and all work that was under way on them or in a client, did not come along. */
async function settle(
  backup: Backup,
  resources: Resources,
  { revert, signal }: Task & { revert: boolean },
): Promise<RestoreReport> {
  const { id: backupId, time: backupTime } = backup.manifest;
  const report = { actors: 0, unsavedActors: 0 };
  for await (const { kind, state } of backup.finalStates()) {
    signal.throwIfAborted();
    const target = identityOf(state);
    if (isMessage(state, pb.ActorRecordSchema)) {
      const command = { backupTime, revert, operationId: randomUUID() };
      report.actors++;
      if (backups.hasUnsavedState(state)) report.unsavedActors++;
      if (backups.settleActor(state, command).length > 0)
        await resources.changeIfPresent(actorKind, target, (actor) => backups.settleActor(actor, command));
    }
    // No WorkerLost: handled late, it would crash the actors of a new worker of the same name.
    if (kind === workerKind)
      await resources.changeIfPresent(workerKind, target, () => [create(pb.WorkerDeletedSchema)]);
    if (kind === uploadKind)
      await resources.changeIfPresent(uploadKind, target, () => [create(pb.UploadAbandonedSchema)]);
    if (kind === sweepKind)
      await resources.changeIfPresent(sweepKind, target, () => [create(pb.SweepEndedSchema)]);
  }
  const restored = create(pb.BackupRestoredSchema, {
    backupId,
    backupTime: timestampFromDate(new Date(backupTime)),
  });
  await resources.execute(backupKind, allBackups, (record) =>
    backupsUnderWay(record).length > 0 ? [restored] : [],
  );
  return report;
}
