import { allBackups, backupKind, type Identity, webhookKind } from '#domain';
import { commitJsonOf, type EventLog, type LogEntry, subjectOf } from '#event-store';
import { BackupRestoredSchema, BackupStartedSchema } from '#protocol';

async function* historyOf(log: EventLog, subject: string): AsyncGenerator<LogEntry> {
  for (let entry = await log.next(0, subject); entry; entry = await log.next(entry.sequence, subject))
    yield entry;
}

/** The sequence of a webhook's first message. What came before may be another tenant's, in an atespace of that name. */
export async function creationOf(log: EventLog, webhook: Identity): Promise<number> {
  for await (const entry of historyOf(log, subjectOf(webhookKind, webhook)))
    if (commitJsonOf(entry).uid === webhook.uid) return entry.sequence;
  return log.lastSequence();
}

/**
 * Where a webhook without a position begins. A restored one has none, and was sent the backup's events before.
 * It goes on from that backup's start, since a restore records the crashes that it causes ahead of its own event.
 */
export async function firstPositionOf(log: EventLog, webhook: Identity): Promise<number> {
  let position = await creationOf(log, webhook);
  const starts = new Map<string | undefined, number>();
  for await (const entry of historyOf(log, subjectOf(backupKind, allBackups)))
    for (const { type, data } of commitJsonOf(entry).events) {
      const { backupId } = (data ?? {}) as { backupId?: string };
      if (type === BackupStartedSchema.name) starts.set(backupId, entry.sequence);
      if (type === BackupRestoredSchema.name)
        position = Math.max(position, starts.get(backupId) ?? entry.sequence);
    }
  return position;
}
