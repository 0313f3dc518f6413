import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { AckPolicy, DiscardPolicy, nanos, StorageType } from 'nats';
import { TorporError } from '#errors';
import { isApiError, patiently, ReplicatedStream, type StoredEntry } from '#event-store';
import { Nats } from '#messaging';
import { type OutputPiece, type StoredOutput, StoredOutputSchema } from '#protocol';

/** An actor, or a template for its golden builds. */
export type LogOwner = { atespace: string; uid: string };
export type Batch = { batchId: string; pieces: OutputPiece[] };
export type StoredBatch = StoredOutput & { sequence: number };
export type BatchSize = { atespace: string; sequence: number; bytes: number };

const streamName = 'TORPOR_OUTPUT';
const insufficientStorage = 10047;
const conflictAttempts = 8;
const leastTotalBytes = 1024 * 1024;

/** These bound the work of reading a log, where bytes alone would allow millions of lines or messages. */
const lineWeight = 32;
const leastWeight = 1024;

/** What NATS stores with a message, beside its subject. */
const envelopeBytes = 96;
const sizesAtOnce = 1000;

const subjectOf = ({ atespace, uid }: LogOwner): string => `torpor.output.${atespace}.${uid}`;
const noticeSubjectOf = ({ uid }: LogOwner): string => `torpor.output-stored.${uid}`;

const decode = (entry: StoredEntry | undefined): StoredBatch | undefined =>
  entry && { ...fromBinary(StoredOutputSchema, entry.data), sequence: entry.sequence };

export function weightOf(pieces: OutputPiece[]): number {
  let weight = 0;
  for (const { text } of pieces) {
    weight += Buffer.byteLength(text) + lineWeight;
    for (let at = text.indexOf('\n'); at >= 0 && at < text.length - 1; at = text.indexOf('\n', at + 1))
      weight += lineWeight;
  }
  return Math.max(weight, leastWeight);
}

/** What actors have printed: a JetStream stream of its own, with a subject for each actor or template, by its uid. */
@Injectable()
export class OutputStore {
  private opening: Promise<ReplicatedStream> | undefined;

  constructor(private readonly nats: Nats) {}

  /** Keeps between half of `limitBytes` and all of it. The last batch is not stored again. */
  async append(owner: LogOwner, { batchId, pieces }: Batch, limitBytes: number): Promise<void> {
    const stream = await this.stream();
    const weight = BigInt(weightOf(pieces));
    for (let attempt = 0; attempt < conflictAttempts; attempt++) {
      const last = await this.last(owner);
      if (last?.batchId === batchId) return;
      const previous = BigInt(last?.sequence ?? 0);
      const { olderHalfEnd = 0n, newerHalfBytes = 0n } = last ?? {};
      const isHalfFull = Number(newerHalfBytes) >= limitBytes / 2;
      // First, so that no failure can skip it.
      if (isHalfFull && olderHalfEnd > 0n) await this.purge(owner, Number(olderHalfEnd) + 1);
      const stored = create(StoredOutputSchema, {
        batchId,
        pieces,
        previous,
        olderHalfEnd: isHalfFull ? previous : olderHalfEnd,
        newerHalfBytes: isHalfFull ? weight : newerHalfBytes + weight,
      });
      if (await stream.append(subjectOf(owner), toBinary(StoredOutputSchema, stored), Number(previous)))
        return this.nats.connection.publish(noticeSubjectOf(owner));
    }
    throw new TorporError({
      code: 'ABORTED',
      reason: 'TOO_MANY_WRITERS',
      message: 'The log keeps changing.',
    });
  }

  async last(owner: LogOwner): Promise<StoredBatch | undefined> {
    return decode(await (await this.stream()).last(subjectOf(owner)));
  }

  /** The first after a sequence. */
  async next(owner: LogOwner, after: number): Promise<StoredBatch | undefined> {
    return decode(await (await this.stream()).next(subjectOf(owner), after));
  }

  /** Calls back after each append, as a rule, until the function that this gives is called. */
  watch(owner: LogOwner, callback: () => void): () => void {
    const subscription = this.nats.connection.subscribe(noticeSubjectOf(owner), { callback });
    return () => subscription.unsubscribe();
  }

  async remove(owner: LogOwner): Promise<void> {
    if (await this.last(owner)) await this.purge(owner);
  }

  /**
   * Bounds all logs together. Gives the bytes that are in force, which are fewer unless NATS can promise twice
   * as many: the events need the same disk.
   */
  async bound(bytes: number, ageMs: number): Promise<number> {
    const stream = await this.stream();
    const { config } = await stream.info();
    if (config.max_bytes === bytes && config.max_age === nanos(ageMs)) return bytes;
    const isGranted = (limit: number): Promise<boolean> =>
      patiently(async () => {
        try {
          await stream.manager.streams.update(streamName, { max_bytes: limit, max_age: nanos(ageMs) });
          return true;
        } catch (error) {
          if (isApiError(error, insufficientStorage) && limit > leastTotalBytes) return false;
          throw error;
        }
      });
    return (await isGranted(2 * bytes)) && (await isGranted(bytes))
      ? bytes
      : this.bound(Math.floor(bytes / 2), ageMs);
  }

  /** How many bytes all logs take, and may take. */
  async usage(): Promise<{ bytes: number; limitBytes: number }> {
    const { state, config } = await (await this.stream()).info();
    return { bytes: state.bytes, limitBytes: config.max_bytes };
  }

  /** Of all that was stored before this call, oldest first. NATS counts no bytes by subject. */
  async *sizes(signal: AbortSignal): AsyncGenerator<BatchSize> {
    const { client, manager } = await this.stream();
    const info = await manager.consumers.add(streamName, {
      headers_only: true,
      ack_policy: AckPolicy.None,
      inactive_threshold: nanos(60_000),
      mem_storage: true,
      num_replicas: 1,
    });
    const consumer = client.consumers.getPullConsumerFor(info);
    try {
      for (let left = info.num_pending; left > 0; ) {
        signal.throwIfAborted();
        const before = left;
        const messages = await consumer.fetch({ max_messages: Math.min(left, sizesAtOnce), expires: 2000 });
        for await (const { subject, seq: sequence, headers } of messages) {
          const bytes = Number(headers?.get('Nats-Msg-Size')) + subject.length + envelopeBytes;
          left--;
          yield { atespace: subject.split('.')[2] ?? '', sequence, bytes };
        }
        // Some have been removed meanwhile.
        if (left === before) left = Math.min(left, (await consumer.info()).num_pending);
      }
    } finally {
      await consumer.delete().catch(() => {});
    }
  }

  /** Removes the batches of all its logs, up to and with a sequence. */
  trim(atespace: string, through: number): Promise<void> {
    return this.purge({ atespace, uid: '*' }, through + 1);
  }

  /** All of it, or what lies before a sequence. */
  private async purge(owner: LogOwner, before?: number): Promise<void> {
    const { manager } = await this.stream();
    await patiently(() => manager.streams.purge(streamName, { filter: subjectOf(owner), seq: before }));
  }

  /** At first use, so that an installation in which nothing is printed pays nothing. */
  private stream(): Promise<ReplicatedStream> {
    this.opening ??= ReplicatedStream.open(this.nats, streamName, async () => ({
      name: streamName,
      subjects: [subjectOf({ atespace: '*', uid: '*' })],
      storage: StorageType.File,
      num_replicas: this.nats.replicas,
      discard: DiscardPolicy.Old,
    })).catch((error: unknown) => {
      this.opening = undefined;
      throw error;
    });
    return this.opening;
  }
}
