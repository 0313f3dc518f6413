import { randomUUID } from 'node:crypto';
import {
  DiscardPolicy,
  type JetStreamClient,
  type JetStreamManager,
  type MsgRequest,
  NatsError,
  StorageType,
} from 'nats';
import { backoff, pause } from '#concurrency';
import { messageOf, TorporError } from '#errors';
import type { Nats } from '#messaging';
import { commandIdOf, type LogEntry } from './commit.js';
import { allSubjects, streamName } from './subjects.js';

const apiErrors = { streamNameTaken: 10058, noMessage: 10037, wrongLastSequence: 10071 };
const appendAttempts = 4;

const isApiError = (error: unknown, code: number): boolean =>
  error instanceof NatsError && error.api_error?.err_code === code;

/** The one JetStream stream that holds every resource's events. */
export class EventLog {
  private constructor(
    readonly client: JetStreamClient,
    readonly manager: JetStreamManager,
    /** Tells this log from any other, so that a cache of one is never taken for a cache of another. */
    readonly id: string,
  ) {}

  /** Makes the stream if it is not there yet. */
  static async open({ connection, replicas }: Nats): Promise<EventLog> {
    const manager = await connection.jetstreamManager();
    await manager.streams
      .add({
        name: streamName,
        subjects: [allSubjects],
        storage: StorageType.File,
        num_replicas: replicas,
        discard: DiscardPolicy.New,
        metadata: { torporLogId: randomUUID() },
      })
      .catch((error: unknown) => {
        if (!isApiError(error, apiErrors.streamNameTaken)) throw error;
      });
    const { config, created } = await manager.streams.info(streamName);
    return new EventLog(connection.jetstream(), manager, config.metadata?.torporLogId ?? created);
  }

  /** Asks the leader, since a direct get may be answered by a replica that is behind. */
  last(subject: string): Promise<LogEntry | undefined> {
    return this.get({ last_by_subj: subject });
  }

  async lastSequence(): Promise<number> {
    return (await this.manager.streams.info(streamName).catch(unreachable)).state.last_seq;
  }

  /**
   * Appends if the subject's last message is still `expected` (0 for none). Gives the new sequence, or
   * undefined if another writer came first.
   */
  async append(
    subject: string,
    data: Uint8Array,
    commandId: string,
    expected: number,
  ): Promise<number | undefined> {
    for (let attempt = 0; ; attempt++) {
      try {
        // No message id: a cluster can remember the id of an append that lost, and drop its retry.
        return (await this.client.publish(subject, data, { expect: { lastSubjectSequence: expected } })).seq;
      } catch (error) {
        if (isApiError(error, apiErrors.wrongLastSequence)) {
          return attempt === 0 ? undefined : this.sequenceIfOurs(subject, commandId, expected);
        }
        if (attempt + 1 === appendAttempts) unreachable(error);
        await pause(backoff(attempt, 250, 2000));
      }
    }
  }

  /** The writer that came first may be an earlier attempt of our own, whose answer was lost. */
  private async sequenceIfOurs(
    subject: string,
    commandId: string,
    expected: number,
  ): Promise<number | undefined> {
    const next = await this.get({ seq: expected + 1, next_by_subj: subject } as MsgRequest);
    return next && commandIdOf(next) === commandId ? next.sequence : undefined;
  }

  private async get(query: MsgRequest): Promise<LogEntry | undefined> {
    try {
      const { seq, subject, data } = await this.manager.streams.getMessage(streamName, query);
      return { sequence: seq, subject, data };
    } catch (error) {
      return isApiError(error, apiErrors.noMessage) ? undefined : unreachable(error);
    }
  }
}

function unreachable(cause: unknown): never {
  throw new TorporError({
    code: 'UNAVAILABLE',
    reason: 'LOG_UNAVAILABLE',
    message: `The event log did not answer (${messageOf(cause)}). Check NATS, then try again.`,
    cause,
  });
}
