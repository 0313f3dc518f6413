import { createHash } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import type { Grant } from '#access';
import { allErasures, erasureKind } from '#domain';
import { TorporError } from '#errors';
import { decodeCommit, EventLog, type Horizon, subjectOf } from '#event-store';
import type { WatchRequest } from '#protocol';
import { EventFeed } from './event-feed.js';

/** A cursor is a sequence with a mark of its log, since a restore numbers the messages anew. */
@Injectable()
export class WatchCursors {
  private readonly mark: string;

  constructor(
    private readonly log: EventLog,
    private readonly feed: EventFeed,
  ) {
    this.mark = createHash('sha256').update(log.id).digest('hex').slice(0, 8);
  }

  at(sequence: number): string {
    return `${this.mark}-${sequence}`;
  }

  /** Gives the cursor's sequence, if the log still has all that follows it. */
  async resume({ cursor, atespace }: WatchRequest, grants: readonly Grant[]): Promise<number> {
    const [, mark, digits] = /^([0-9a-f]{8})-(\d{1,15})$/.exec(cursor) ?? [];
    if (!digits) throw malformed();
    const sequence = Number(digits);
    if (mark !== this.mark || sequence > (await this.log.lastSequence()))
      throw expired('is of another installation, or from before a restore');
    const gap = await this.feed.gapAfter(sequence);
    if (gap) throw trimmed(gap);
    // A right in one atespace ends with it.
    const seesAll = grants.some((grant) => !grant.atespace);
    if (seesAll && (await this.wasPurgedAfter(sequence, atespace)))
      throw expired('is from before a purge, which erased events that followed it');
    return sequence;
  }

  /** An empty atespace stands for any. */
  private async wasPurgedAfter(sequence: number, atespace: string): Promise<boolean> {
    const subject = subjectOf(erasureKind, allErasures);
    for (let entry = await this.log.next(sequence, subject); entry; ) {
      for (const event of decodeCommit(erasureKind, entry).events)
        if (event.$typeName === 'torpor.v1.ErasureStarted' && (!atespace || event.atespace === atespace))
          return true;
      entry = await this.log.next(entry.sequence, subject);
    }
    return false;
  }
}

export const trimmed = ({ storedAt }: Horizon): TorporError =>
  expired(`is older than the history that is kept, which begins after ${new Date(storedAt).toISOString()}`);

const expired = (why: string): TorporError =>
  new TorporError({
    code: 'OUT_OF_RANGE',
    reason: 'CURSOR_EXPIRED',
    message: `The cursor ${why}. Watch again without it, and begin with the current state.`,
  });

const malformed = (): TorporError =>
  new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'INVALID_CURSOR',
    message: 'cursor: was not given by a watch. Send one as you got it, or none to begin now.',
  });
