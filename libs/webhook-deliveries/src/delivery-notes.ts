import { Injectable } from '@nestjs/common';
import { backoff, pause } from '#concurrency';
import { identityOf } from '#domain';
import { TorporError } from '#errors';
import { EventLog } from '#event-store';
import type { Webhook } from '#protocol';
import { withProgress } from './views.js';

// These are stored as JSON: never rename a field. Times are in milliseconds since 1970. They refer to events by
// sequence alone, so that a purge finds nothing of a tenant's here.

/** `reason` is empty after a success. */
export type Attempt = { time: number; httpStatus: number; reason: string; message: string };

/** One resource's messages that are still to be sent: those after one sequence, up to another. */
export type LaneMark = {
  after: number;
  last: number;
  /** The first event of the first message that is still to be sent, and how often it has failed. */
  index: number;
  attempts: number;
};

/** Each message up to the cursor is done with, or in a lane. */
export type Position = { cursor: number; lanes: LaneMark[] };

export type Tally = {
  /** How many of the webhook's replays have begun. */
  replays: number;
  delivered: number;
  givenUp: number;
  lastSuccessAt?: number;
  lastFailure?: Attempt;
  /** Since when every attempt has failed. */
  failingSince?: number;
};

export type Progress = Position & Tally;

/** Without an index, it stands for all that retention took before it was sent. */
export type GivenUp = {
  id: string;
  sequence: number;
  index?: number;
  attempts: number;
  lastAttempt: Attempt;
};

const failuresKept = 100;
const conflictAttempts = 30;

const progressKey = (uid: string): string => `webhook.${uid}.progress`;
const failuresKey = (uid: string): string => `webhook.${uid}.failures`;

/** How the deliveries of each webhook fare, by its uid. It is kept beside the log, and not in it. */
@Injectable()
export class DeliveryNotes {
  constructor(private readonly log: EventLog) {}

  async progress(uid: string): Promise<Progress | undefined> {
    return (await this.log.notes.read<Progress>(progressKey(uid)))?.value;
  }

  async withStatus(webhook: Webhook): Promise<Webhook> {
    return withProgress(webhook, await this.progress(identityOf(webhook).uid));
  }

  /** Needs no condition: going on from an older position repeats events, and loses none. */
  save(uid: string, progress: Progress): Promise<void> {
    return this.log.notes.write(progressKey(uid), progress);
  }

  /** Oldest first. */
  async failures(uid: string): Promise<GivenUp[]> {
    return (await this.log.notes.read<GivenUp[]>(failuresKey(uid)))?.value ?? [];
  }

  /** It replaces one with the same id. */
  addFailure(uid: string, failure: GivenUp): Promise<void> {
    return this.changeFailures(uid, (failures) =>
      [...failures.filter(({ id }) => id !== failure.id), failure]
        .sort((one, other) => one.sequence - other.sequence || (one.index ?? 0) - (other.index ?? 0))
        .slice(-failuresKept),
    );
  }

  dropFailures(uid: string, isDropped: (failure: GivenUp) => boolean): Promise<void> {
    return this.changeFailures(uid, (failures) => failures.filter((failure) => !isDropped(failure)));
  }

  async forget(uid: string): Promise<void> {
    for (const key of [progressKey(uid), failuresKey(uid)])
      await this.log.notes.remove(key, { overwrite: true });
  }

  private async changeFailures(uid: string, change: (failures: GivenUp[]) => GivenUp[]): Promise<void> {
    const { notes } = this.log;
    for (let attempt = 0; attempt < conflictAttempts; attempt++) {
      const note = await notes.read<GivenUp[]>(failuresKey(uid));
      if (await notes.replace(failuresKey(uid), change(note?.value ?? []), note?.revision ?? 0)) return;
      await pause(backoff(attempt, 1, 100));
    }
    const message = "Too many of the webhook's deliveries are being given up at once. Try again.";
    throw new TorporError({ code: 'ABORTED', reason: 'TOO_MANY_WRITERS', message });
  }
}
