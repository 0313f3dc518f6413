import {
  headers,
  type JetStreamClient,
  type JetStreamManager,
  type MsgRequest,
  type PubAck,
  type StreamConfig,
  type StreamInfo,
} from 'nats';
import { SharedTurn, SingleFlight } from '#concurrency';
import type { Nats } from '#messaging';
import type { LogEntry } from './commit.js';
import { JetStreamApi } from './jetstream-api.js';
import {
  absentIf,
  apiErrors,
  isApiError,
  isWriteConflict,
  patiently,
  requestTimeoutMs,
} from './jetstream-calls.js';
import { LeaderCheck } from './leader-check.js';

export type StoredEntry = LogEntry & { storedAt: Date };

type StoredMessage = { seq: number; subject: string; data?: string; time: string };

/** A cluster that starts together with the services has no leader at first. */
const openingLimitMs = 60_000;

/** One JetStream stream. Its reads are current and its writes happen once, also while a cluster fails over. */
export class ReplicatedStream {
  private readonly leader = new LeaderCheck();
  private readonly confirmations = new SingleFlight<StreamInfo>();
  private readonly infos = new SharedTurn<StreamInfo>();
  private readonly lasts = new SharedTurn<StoredEntry | undefined>();

  private constructor(
    readonly name: string,
    readonly client: JetStreamClient,
    readonly manager: JetStreamManager,
    private readonly api: JetStreamApi,
  ) {}

  /** Makes the stream if it is not there yet. Callers that race must give the same settings. */
  static async open(
    { connection }: Pick<Nats, 'connection'>,
    name: string,
    settings: () => Promise<Partial<StreamConfig>>,
  ): Promise<ReplicatedStream> {
    const timeout = requestTimeoutMs;
    const manager = await connection.jetstreamManager({ timeout, checkAPI: false });
    await patiently(async () => {
      if (await manager.streams.info(name).catch(absentIf(apiErrors.noStream))) return;
      await manager.streams.add(await settings()).catch(absentIf(apiErrors.streamNameTaken));
    }, openingLimitMs);
    return new ReplicatedStream(
      name,
      connection.jetstream({ timeout }),
      manager,
      JetStreamApi.of(connection),
    );
  }

  info(): Promise<StreamInfo> {
    return this.infos.run('', () => patiently(() => this.confirmedInfo()));
  }

  /** The subjects that have a message, of those that match. */
  async subjects(filter: string): Promise<string[]> {
    const { state } = await patiently(() => this.confirmedInfo(filter));
    return Object.keys(state.subjects ?? {});
  }

  last(subject: string): Promise<StoredEntry | undefined> {
    return this.lasts.run(subject, () => patiently(() => this.get({ last_by_subj: subject })));
  }

  /** The first message after a sequence. The subject may have wildcards. */
  next(subject: string, after: number): Promise<StoredEntry | undefined> {
    return patiently(() => this.get(nextQuery(subject, after)));
  }

  /** Stores a message whatever came before it, and perhaps twice. */
  async put(subject: string, data: Uint8Array): Promise<void> {
    this.leader.saw((await patiently(() => this.api.request<PubAck>(subject, data))).seq);
  }

  /**
   * Appends if the subject's last message is still `expected` (0 for none). Gives the new sequence, or
   * undefined if another writer came first. Writers whose data is the same count as one.
   */
  async append(subject: string, data: Uint8Array, expected: number): Promise<number | undefined> {
    const condition = headers();
    condition.set('Nats-Expected-Last-Subject-Sequence', String(expected));
    const sequence = await patiently(async (attempt) => {
      try {
        // No message id: a cluster can remember the id of an append that lost, and drop its retry.
        return (await this.api.request<PubAck>(subject, data, condition)).seq;
      } catch (error) {
        if (!isWriteConflict(error)) throw error;
        return attempt === 0 ? undefined : this.sequenceIfOurs(subject, data, expected);
      }
    });
    this.leader.saw(sequence ?? 0);
    return sequence;
  }

  /** Removes one message, if it is still there. Its bytes stay in the server's file unless it is overwritten. */
  async remove(sequence: number, { overwrite = false } = {}): Promise<void> {
    await patiently(async () => {
      try {
        await this.manager.streams.deleteMessage(this.name, sequence, overwrite);
      } catch (error) {
        // NATS has one code for a message that is gone and for one that it failed to remove.
        const refused = isApiError(
          error,
          apiErrors.deleteFailed,
          apiErrors.noSuchSequence,
          apiErrors.noMessage,
        );
        if (!refused || (await this.get({ seq: sequence }))) throw error;
      }
    });
  }

  /** The writer that came first may be an earlier attempt of our own, whose answer was lost. */
  private async sequenceIfOurs(
    subject: string,
    data: Uint8Array,
    expected: number,
  ): Promise<number | undefined> {
    const winner = await this.get(nextQuery(subject, expected));
    if (winner) return Buffer.compare(winner.data, data) === 0 ? winner.sequence : undefined;
    if (expected > 0 && !(await this.get({ last_by_subj: subject }))) return undefined;
    throw new Error('the write that came first is not stored yet');
  }

  /** Asks the leader, since a direct get may be answered by a replica that is behind. */
  private async get(query: MsgRequest): Promise<StoredEntry | undefined> {
    const calledAt = performance.now();
    while (!this.leader.covers(calledAt)) await this.confirmations.run('', () => this.confirmedInfo());
    const found = await this.api
      .request<{ message: StoredMessage }>(`$JS.API.STREAM.MSG.GET.${this.name}`, JSON.stringify(query))
      .catch(absentIf(apiErrors.noMessage));
    if (!found) return undefined;
    const { seq, subject, data = '', time } = found.message;
    return { sequence: seq, subject, data: Buffer.from(data, 'base64'), storedAt: new Date(time) };
  }

  private confirmedInfo(subjects?: string): Promise<StreamInfo> {
    return this.leader.confirm(() =>
      this.manager.streams.info(this.name, subjects ? { subjects_filter: subjects } : undefined),
    );
  }
}

const nextQuery = (subject: string, after: number): MsgRequest =>
  ({ seq: after + 1, next_by_subj: subject }) as MsgRequest;
