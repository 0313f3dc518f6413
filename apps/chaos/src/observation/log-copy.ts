import pLimit from 'p-limit';
import { parseSubject, streamName } from '#event-store';
import { Nats } from '#messaging';
import { type Commit, commitSchema } from '../history/records.js';

const readsAtOnce = 32;

/** Reads on from the commits that are known, straight from JetStream's leader and past all of Torpor's readers. */
export async function readLog(urls: string, known: Commit[] = []): Promise<Commit[]> {
  const { connection } = await Nats.connect(urls);
  try {
    const { streams } = await connection.jetstreamManager();
    const read = async (sequence: number): Promise<Commit> => {
      const message = await streams.getMessage(streamName, { seq: sequence });
      const { kind, ref } = parseSubject(message.subject);
      return commitSchema.parse({
        sequence,
        storedAt: message.time.getTime(),
        kind,
        ...ref,
        ...message.json<object>(),
      });
    };
    const after = known.at(-1)?.sequence ?? 0;
    const { last_seq: last, deleted = [] } = (await streams.info(streamName, { deleted_details: true }))
      .state;
    const wanted = Array.from({ length: last - after }, (_, index) => after + index + 1);
    const limit = pLimit(readsAtOnce);
    const reads = wanted
      .filter((sequence) => !deleted.includes(sequence))
      .map((sequence) => limit(read, sequence));
    return [...known, ...(await Promise.all(reads))];
  } finally {
    await connection.close();
  }
}
