import { randomUUID } from 'node:crypto';
import {
  DiscardPolicy,
  type JetStreamClient,
  type JetStreamManager,
  StorageType,
  type StreamConfig,
} from 'nats';
import { TorporError } from '#errors';
import type { Nats } from '#messaging';
import { loggerFor } from '#telemetry';
import { commitJsonOf } from './commit.js';
import { LogNotes } from './log-notes.js';
import { ReplicatedStream, type StoredEntry } from './replicated-stream.js';
import { allSubjects, streamName } from './subjects.js';

/** Up to this message the log is sure to hold only each resource's last one. After it, nothing is missing. */
export type Horizon = {
  sequence: number;
  /** When that message was written, and when the horizon was moved to it, in milliseconds since 1970. */
  storedAt: number;
  movedAt: number;
};

/** All of the stream's settings but its metadata. */
export const streamConfig = (replicas: number): Partial<StreamConfig> => ({
  name: streamName,
  subjects: [allSubjects],
  storage: StorageType.File,
  num_replicas: replicas,
  discard: DiscardPolicy.New,
});

const log = loggerFor('event-store');
const longestAppendMs = 60_000;
const horizonKey = 'horizon';
const proposedIdKey = 'proposed-log-id';

/** The one JetStream stream that holds every resource's events. */
export class EventLog {
  readonly client: JetStreamClient;
  readonly manager: JetStreamManager;

  private constructor(
    readonly nats: Nats,
    private readonly stream: ReplicatedStream,
    readonly notes: LogNotes,
    /** Tells this log from any other, so that a cache of one is never taken for a cache of another. */
    readonly id: string,
  ) {
    this.client = stream.client;
    this.manager = stream.manager;
  }

  /** Makes the stream if it is not there yet. */
  static async open(nats: Nats, { restoring = false } = {}): Promise<EventLog> {
    const notes = await LogNotes.open(nats);
    const stream = await ReplicatedStream.open(nats, streamName, async () => ({
      ...streamConfig(nats.replicas),
      metadata: { torporLogId: await agreeOnId(notes) },
    }));
    const { config, created } = await stream.info();
    if (!restoring && config.metadata?.torporRestoring !== undefined) throw restoreUnfinished();
    if (config.num_replicas < nats.replicas) warnOfReplicas(config.num_replicas, nats.replicas);
    await notes.remove(proposedIdKey);
    const id = config.metadata?.torporLogId ?? created;
    return new EventLog(nats, stream, notes.about(id), id);
  }

  last(subject: string): Promise<StoredEntry | undefined> {
    return this.stream.last(subject);
  }

  /** The first message after a sequence, of the subjects that match. */
  next(after: number, subjects = allSubjects): Promise<StoredEntry | undefined> {
    return this.stream.next(subjects, after);
  }

  /** Every read of a projection begins here. By another log's holds, collection would empty the store. */
  async lastSequence(): Promise<number> {
    const { config, state } = await this.stream.info();
    if ((config.metadata?.torporLogId ?? this.id) !== this.id) throw logReplaced();
    return state.last_seq;
  }

  /** The sequence after which every message was written at this time or later. */
  async sequenceBefore(time: Date): Promise<number> {
    let [low, high] = [0, await this.lastSequence()];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      const entry = await this.next(middle);
      if (entry && writtenAt(entry) < time.getTime()) low = entry.sequence;
      else high = middle;
    }
    return low;
  }

  /**
   * Appends if the subject's last message is still `expected` (0 for none). Gives the new sequence, or
   * undefined if another writer came first.
   */
  append(subject: string, data: Uint8Array, expected: number): Promise<number | undefined> {
    return this.stream.append(subject, data, expected);
  }

  /** For retention, which must have moved the horizon past the message. */
  remove(sequence: number): Promise<void> {
    return this.stream.remove(sequence);
  }

  /** For an erasure, which must be in the log. */
  erase(sequence: number): Promise<void> {
    return this.stream.remove(sequence, { overwrite: true });
  }

  /** Undefined if the log was never trimmed. */
  async horizon(): Promise<Horizon | undefined> {
    return (await this.notes.read<Horizon>(horizonKey))?.value;
  }

  /** Never moves it back. */
  async advanceHorizon(horizon: Horizon): Promise<void> {
    for (;;) {
      const current = await this.notes.read<Horizon>(horizonKey);
      if (current && current.value.sequence > horizon.sequence) return;
      if (await this.notes.replace(horizonKey, horizon, current?.revision ?? 0)) return;
    }
  }
}

/** By the log's clock, which keeps to the log's order; but a restore stores messages long after they were written. */
export function writtenAt(entry: StoredEntry): number {
  const storedAt = entry.storedAt.getTime();
  try {
    const madeAt = Date.parse(String(commitJsonOf(entry).time));
    return storedAt - madeAt > longestAppendMs ? madeAt : storedAt;
  } catch {
    return storedAt;
  }
}

/** A cluster can accept two simultaneous requests to make one stream, so all who race must name the same id. */
async function agreeOnId(notes: LogNotes): Promise<string> {
  const own = randomUUID();
  await notes.replace(proposedIdKey, own, 0);
  return (await notes.read<string>(proposedIdKey))?.value ?? own;
}

const warnOfReplicas = (actual: number, wanted: number): void =>
  log.warn(
    `The event log is kept on ${actual} of the NATS servers, not on ${wanted}: TORPOR_NATS_REPLICAS counts only ` +
      'at the first start. To spread it, make a backup and restore that with --nats-replicas.',
  );

const restoreUnfinished = (): TorporError =>
  new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'RESTORE_UNFINISHED',
    message: 'A restore into this installation has not finished. Run `torpor restore` again.',
  });

const logReplaced = (): TorporError =>
  new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'LOG_REPLACED',
    message:
      'NATS has another event log than the one that this service started with. ' +
      'Bring that log back, or restart the services.',
  });
