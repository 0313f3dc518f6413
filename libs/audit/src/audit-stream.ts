import { DiscardPolicy, StorageType, type StreamConfig } from 'nats';
import { ReplicatedStream, type StoredEntry } from '#event-store';
import type { Nats } from '#messaging';

export const auditStreamName = 'TORPOR_AUDIT';
export const auditSubject = 'torpor.audit.entry';

/** Without its bounds, which are the gateway's to set. NATS lets nobody undo the two denials. */
const settings = (replicas: number): Partial<StreamConfig> => ({
  name: auditStreamName,
  subjects: [auditSubject],
  storage: StorageType.File,
  num_replicas: replicas,
  discard: DiscardPolicy.Old,
  deny_delete: true,
  deny_purge: true,
});

/** Makes the stream if it is not there yet. */
export const openAuditStream = (nats: Nats): Promise<ReplicatedStream> =>
  ReplicatedStream.open(nats, auditStreamName, async () => settings(nats.replicas));

const readsAtOnce = 128;

/** The messages after one sequence and up to another, in order, without those that the bounds have dropped. */
export async function* auditMessages(
  stream: ReplicatedStream,
  after: number,
  end: number,
): AsyncGenerator<StoredEntry[]> {
  for (let position = after; position < end; ) {
    // The stream has no gaps but at its start, so the next sequences are known and can be asked for at once.
    const count = Math.min(readsAtOnce, end - position);
    const found = await Promise.all(
      Array.from({ length: count }, (_, index) => stream.next(auditSubject, position + index)),
    );
    const batch: StoredEntry[] = [];
    for (const message of found) {
      if (!message || message.sequence <= position || message.sequence > end) continue;
      batch.push(message);
      position = message.sequence;
    }
    if (batch.length === 0) return;
    yield batch;
  }
}
