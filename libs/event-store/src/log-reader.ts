import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { AckPolicy, type ConsumerConfig, DeliverPolicy, nanos } from 'nats';
import { backoff, pause, unlessAborted } from '#concurrency';
import { Nats } from '#messaging';
import { Bookmark } from './bookmarks.js';
import type { LogEntry } from './commit.js';
import { EventLog } from './event-log.js';
import { logUnavailable, patienceMs } from './jetstream-calls.js';
import { allSubjects, streamName, subjectsOfKind } from './subjects.js';

/** Every message after a sequence, or those of some subjects. */
export type Range = { after: number; subjects?: string };

/** A range; or the last message of each resource of a kind, and all that follow. */
export type ReadFrom = Range | { latestOf: { name: string } };

export const readerPrefix = 'torpor-reader-';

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
   * reader can check its own state. It never skips a message of a range. (The client's ordered consumer
   * would buffer without limit behind a slow reader.)
   */
  batches(from: ReadFrom, signal: AbortSignal): AsyncGenerator<LogEntry[]> {
    return this.resuming(from, signal);
  }

  /** The last message of each subject, and all that follow. No other consumer could take up after a lost one. */
  async *latest(subjects: string, signal: AbortSignal): AsyncGenerator<LogEntry[]> {
    try {
      // NATS finds all of those messages before it answers, which in a large log takes seconds.
      const manager = await this.nats.connection.jetstreamManager({ timeout: patienceMs, checkAPI: false });
      const start = { deliver_policy: DeliverPolicy.LastPerSubject, filter_subject: subjects };
      yield* this.throughOneConsumer(start, signal, manager);
    } catch (error) {
      throw signal.aborted ? signal.reason : logUnavailable(error);
    }
  }

  /** As `batches`, for a projection: retention keeps what it has yet to store, also while it is down. */
  async *batchesFor(projection: string, after: number, signal: AbortSignal): AsyncGenerator<LogEntry[]> {
    const bookmark = Bookmark.lasting(this.log.notes, projection);
    await unlessAborted(bookmark.set(after), signal);
    let position = after;
    for await (const batch of this.resuming({ after }, signal)) {
      yield batch;
      position = batch.at(-1)?.sequence ?? position;
      bookmark.advance(position);
    }
  }

  /** False if the log, or the projection, was put back to an earlier time, so that it must start over. */
  async canResume(projection: string, checkpoint: number): Promise<boolean> {
    if (checkpoint > (await this.log.lastSequence())) return false;
    if (checkpoint === 0 || checkpoint >= ((await this.log.horizon())?.sequence ?? 0)) return true;
    const kept = await Bookmark.lasting(this.log.notes, projection).read();
    return kept !== undefined && checkpoint >= kept;
  }

  /** The batches of a range up to a sequence, none of them empty. It throws if the signal ends it early. */
  async *upTo(end: number, range: Range, signal: AbortSignal): AsyncGenerator<LogEntry[]> {
    let position = range.after;
    const isDone = async (): Promise<boolean> =>
      position >= end || ((await this.log.next(position, range.subjects))?.sequence ?? end + 1) > end;
    if (await isDone()) return;
    for await (const batch of this.resuming(range, signal)) {
      const wanted = batch.filter(({ sequence }) => sequence <= end);
      if (wanted.length > 0) yield wanted;
      position = batch.at(-1)?.sequence ?? position;
      if (await isDone()) return;
    }
    signal.throwIfAborted();
  }

  /** The whole log up to a sequence. Retention leaves alone what this has yet to read. */
  async *fromStart(end: number, purpose: string, signal: AbortSignal): AsyncGenerator<LogEntry[]> {
    const bookmark = Bookmark.passing(this.log.notes, purpose);
    await bookmark.set(0);
    try {
      for await (const batch of this.upTo(end, { after: 0 }, signal)) {
        yield batch;
        bookmark.advance(batch.at(-1)?.sequence ?? 0);
      }
    } finally {
      // Otherwise it expires.
      await bookmark.remove().catch(() => {});
    }
  }

  /** A consumer lives on one server. When that fails, another takes up after the last message given out. */
  private async *resuming(from: ReadFrom, signal: AbortSignal): AsyncGenerator<LogEntry[]> {
    let position = 'after' in from ? from.after : 0;
    let trouble: { since: number; attempts: number } | undefined;
    while (!signal.aborted) {
      try {
        for await (const batch of this.throughOneConsumer(startingPoint(from, position), signal)) {
          // A replica that lags behind the starting point begins at its own end.
          const fresh = batch.filter(({ sequence }) => sequence > position);
          position = fresh.at(-1)?.sequence ?? position;
          trouble = undefined;
          yield fresh;
        }
      } catch (error) {
        if (signal.aborted) return;
        trouble ??= { since: performance.now(), attempts: 0 };
        if (performance.now() - trouble.since > patienceMs) throw logUnavailable(error);
        await pause(backoff(trouble.attempts++, 50, 500));
      }
    }
  }

  private async *throughOneConsumer(
    start: Partial<ConsumerConfig>,
    signal: AbortSignal,
    manager = this.log.manager,
  ): AsyncGenerator<LogEntry[]> {
    const { client } = this.log;
    const name = readerPrefix + randomUUID();
    let delivered = 0;
    try {
      const creation = manager.consumers.add(streamName, {
        ...start,
        name,
        ack_policy: AckPolicy.None,
        inactive_threshold: nanos(60_000),
        mem_storage: true,
        num_replicas: 1,
      });
      const consumer = client.consumers.getPullConsumerFor(await unlessAborted(creation, signal));
      while (!signal.aborted) {
        const before = delivered;
        let batch: LogEntry[] = [];
        const messages = await consumer.fetch({ max_messages: batchLimit, expires: quietMs });
        for await (const message of messages) {
          if (message.info.deliverySequence !== ++delivered) throw lostMessage();
          batch.push({ sequence: message.seq, subject: message.subject, data: message.data });
          // More are in the log, or came while the reader was busy with the last batch.
          if (message.info.pending > 0 || messages.getPending() > 1) continue;
          yield batch;
          batch = [];
        }
        if (signal.aborted) return;
        if (delivered === before && (await consumer.info()).delivered.consumer_seq !== delivered)
          throw lostMessage();
        if (batch.length > 0 || delivered === before) yield batch;
      }
    } finally {
      // Not awaited, since its server may be the one that failed. NATS removes it once it has been idle.
      if (this.nats.connectedSince !== undefined) manager.consumers.delete(streamName, name).catch(() => {});
    }
  }
}

function startingPoint(from: ReadFrom, position: number): Partial<ConsumerConfig> {
  return 'after' in from
    ? {
        deliver_policy: DeliverPolicy.StartSequence,
        opt_start_seq: position + 1,
        filter_subject: from.subjects ?? allSubjects,
      }
    : { deliver_policy: DeliverPolicy.LastPerSubject, filter_subject: subjectsOfKind(from.latestOf) };
}

const lostMessage = (): Error => new Error('A message of the log was lost on its way here.');
