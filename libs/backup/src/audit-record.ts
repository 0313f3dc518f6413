import { auditMessages, auditSubject } from '#audit';
import { logUnavailable, type ReplicatedStream } from '#event-store';
import { mapAhead } from '#snapshots';
import type { Backup } from './backup.js';
import type { Line } from './format.js';
import { beginStep, type Task } from './site.js';

const appendsAtOnce = 64;

export async function* auditLines(stream: ReplicatedStream, task: Task): AsyncGenerator<Line<'audit'>> {
  const { messages, last_seq: last } = (await stream.info()).state;
  const advance = beginStep(task, 'Copying the audit record', messages, 'messages');
  for await (const batch of auditMessages(stream, 0, last)) {
    yield* batch.map(({ data }) => ({ text: Buffer.from(data).toString() }));
    advance(batch.length);
  }
}

/** Nothing else writes to the stream meanwhile, so its end says where an earlier attempt stopped. */
export async function restoreAudit(backup: Backup, stream: ReplicatedStream, task: Task): Promise<void> {
  const total = backup.manifest.lists.audit?.lines ?? 0;
  const stored = Math.min(total, (await stream.info()).state.last_seq);
  const advance = beginStep(task, 'Restoring the audit record', total, 'messages');
  advance(stored);
  const append = ([before, { text }]: [number, Line<'audit'>]): Promise<unknown> =>
    stream.client
      .publish(auditSubject, text, { expect: { lastSequence: before } })
      .catch((error: unknown) => {
        throw logUnavailable(error);
      });
  for await (const _ of mapAhead(backup.numbered('audit', stored), appendsAtOnce, append)) advance(1);
}
