import type { ConsumerInfo } from 'nats';
import { Bookmark, type Position } from './bookmarks.js';
import type { EventLog } from './event-log.js';
import { absentIf, apiErrors, patiently, requestTimeoutMs } from './jetstream-calls.js';
import { readerPrefix } from './log-reader.js';
import { allSubjects, streamName } from './subjects.js';

/** The reader that is furthest behind, of all bookmarks and consumers. It throws if one cannot be asked. */
export async function slowestReader(
  log: EventLog,
  matters: (subjects: string) => boolean = () => true,
): Promise<Position | undefined> {
  const positions = await Bookmark.all(log.notes);
  for (const { name, num_pending, num_ack_pending, ack_floor, config } of await consumersOf(log)) {
    if (!matters(config.filter_subject ?? allSubjects)) continue;
    // The floor of a consumer with nothing to do stays at the last message of its own subjects.
    if (num_pending + num_ack_pending > 0) positions.push({ reader: name, sequence: ack_floor.stream_seq });
  }
  return positions.sort((one, other) => one.sequence - other.sequence)[0];
}

/** All but the passing ones of Torpor's own readers. It throws if one cannot be asked. */
export async function consumersOf(log: EventLog): Promise<ConsumerInfo[]> {
  const consumers: ConsumerInfo[] = [];
  for (const name of await patiently(() => consumerNames(log))) {
    if (name.startsWith(readerPrefix)) continue;
    const info = await patiently(() =>
      log.manager.consumers.info(streamName, name).catch(absentIf(apiErrors.noConsumer)),
    );
    if (info) consumers.push(info);
  }
  return consumers;
}

/** Not the client's list, which leaves out without a word the consumers that have no leader. */
async function consumerNames({ nats }: EventLog): Promise<string[]> {
  const names: string[] = [];
  for (;;) {
    const query = JSON.stringify({ offset: names.length });
    const reply = await nats.connection.request(`$JS.API.CONSUMER.NAMES.${streamName}`, query, {
      timeout: requestTimeoutMs,
    });
    const page = reply.json<{ error?: { description: string }; consumers?: string[]; total: number }>();
    if (page.error) throw new Error(page.error.description);
    names.push(...(page.consumers ?? []));
    if (names.length >= page.total || !page.consumers?.length) return names;
  }
}
