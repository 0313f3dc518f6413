import { Injectable } from '@nestjs/common';
import { messageOf, TorporError } from '#errors';
import type { LogEntry } from './commit.js';
import { EventLog } from './event-log.js';

export type FailureKey = { consumer: string; sequence: number };

/** A message that a consumer gave up. It holds a copy, so that retention need not wait for it. */
export type FailureRecord = FailureKey & {
  entry: LogEntry;
  failure: { code: string; reason: string; message: string };
  attempts: number;
  failedAt: Date;
};

type Stored = Pick<FailureRecord, 'failure' | 'attempts'> & {
  subject: string;
  text: string;
  failedAt: number;
};

const prefix = 'failed';
const longestError = 2000;

const keyOf = ({ consumer, sequence }: FailureKey): string => `${prefix}.${consumer}.${sequence}`;

export const inFailureOrder = (one: FailureKey, other: FailureKey): number =>
  one.sequence - other.sequence || one.consumer.localeCompare(other.consumer, 'en');

/** Keeps the messages that consumers could not handle, until an operator retries or dismisses them. */
@Injectable()
export class FailedMessages {
  constructor(private readonly log: EventLog) {}

  keep(
    consumer: string,
    { sequence, subject, data }: LogEntry,
    error: unknown,
    attempts: number,
  ): Promise<void> {
    const { code, reason } = error instanceof TorporError ? error : { code: 'INTERNAL', reason: 'INTERNAL' };
    const stored: Stored = {
      subject,
      text: Buffer.from(data).toString(),
      failure: { code, reason, message: messageOf(error).slice(0, longestError) },
      attempts,
      failedAt: Date.now(),
    };
    return this.log.notes.write(keyOf({ consumer, sequence }), stored);
  }

  /** In the log's order. */
  async keys(): Promise<FailureKey[]> {
    const keys = (await this.log.notes.keysUnder(prefix)).map((key) => key.split('.'));
    return keys
      .map(([consumer = '', sequence]) => ({ consumer, sequence: Number(sequence) }))
      .sort(inFailureOrder);
  }

  async find(key: FailureKey): Promise<FailureRecord | undefined> {
    const note = await this.log.notes.read<Stored>(keyOf(key));
    if (!note) return undefined;
    const { subject, text, failure, attempts, failedAt } = note.value;
    const entry = { sequence: key.sequence, subject, data: Buffer.from(text) };
    return { ...key, entry, failure, attempts, failedAt: new Date(failedAt) };
  }

  async get(key: FailureKey): Promise<FailureRecord> {
    const record = await this.find(key);
    if (record) return record;
    throw new TorporError({
      code: 'NOT_FOUND',
      reason: 'NO_SUCH_FAILED_MESSAGE',
      message: `Message ${key.sequence} is not among the failed messages of ${key.consumer}.`,
    });
  }

  remove(key: FailureKey): Promise<void> {
    return this.log.notes.remove(keyOf(key), { overwrite: true });
  }
}
