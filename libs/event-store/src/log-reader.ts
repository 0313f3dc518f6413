import { Injectable } from '@nestjs/common';
import { AckPolicy, type ConsumerConfig, DeliverPolicy, nanos } from 'nats';
import { Nats } from '#messaging';
import type { LogEntry } from './commit.js';
import { EventLog } from './event-log.js';
import { streamName, subjectsOfKind } from './subjects.js';

/** Every message after a sequence; or the last message of each resource of a kind, and all that follow. */
export type ReadFrom = { after: number } | { latestOf: { name: string } };

const batchLimit = 500;
const quietMs = 1000;

/** Reads the log in order, for projections and caches. */
@Injectable()
export class LogReader {
  constructor(
    private readonly log: EventLog,
    private readonly nats: Nats,
  ) {}

  /**
   * Yields batches no faster than they are taken, and an empty one after each quiet second, so that the
   * reader can check its own state. Throws rather than skip a message. (The client's ordered consumer
   * would buffer without limit behind a slow reader.)
   */
  async *batches(from: ReadFrom, signal: AbortSignal): AsyncGenerator<LogEntry[]> {
    const { name } = await this.log.manager.consumers.add(streamName, {
      ...startingPoint(from),
      ack_policy: AckPolicy.None,
      inactive_threshold: nanos(60_000),
      mem_storage: true,
      num_replicas: 1,
    });
    const consumer = await this.log.client.consumers.get(streamName, name);
    let delivered = 0;
    try {
      while (!signal.aborted) {
        const before = delivered;
        let batch: LogEntry[] = [];
        for await (const message of await consumer.fetch({ max_messages: batchLimit, expires: quietMs })) {
          if (message.info.deliverySequence !== ++delivered) throw lostMessage();
          batch.push({ sequence: message.seq, subject: message.subject, data: message.data });
          if (message.info.pending > 0) continue;
          yield batch;
          batch = [];
        }
        if (batch.length > 0 || delivered === before) yield batch;
        if (delivered === before && (await consumer.info()).delivered.consumer_seq !== delivered)
          throw lostMessage();
      }
    } finally {
      // Otherwise the server removes it once it has been idle for long enough.
      if (this.nats.connectedSince !== undefined) await consumer.delete().catch(() => {});
    }
  }
}

function startingPoint(from: ReadFrom): Partial<ConsumerConfig> {
  return 'after' in from
    ? { deliver_policy: DeliverPolicy.StartSequence, opt_start_seq: from.after + 1 }
    : { deliver_policy: DeliverPolicy.LastPerSubject, filter_subject: subjectsOfKind(from.latestOf) };
}

const lostMessage = (): Error => new Error('A message of the log was lost on its way here.');
