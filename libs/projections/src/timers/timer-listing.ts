import { Entity, Property } from '@mikro-orm/core';
import { isAttempting, timerKind, timers } from '#domain';
import type { TimerRecord } from '#protocol';
import type { Listing } from '../catalog/listings.js';
import { ResourceRow, stackColumnOf } from '../catalog/rows.entity.js';

@Entity({ tableName: 'timer' })
export class TimerRow extends ResourceRow {
  @Property({ type: 'text' })
  actorUid!: string;

  /** Null once it has ended. */
  @Property({ type: 'datetime', nullable: true })
  dueTime!: Date | null;

  @Property({ type: 'boolean' })
  attempting!: boolean;

  @Property({ type: 'text', nullable: true })
  stackUid!: string | null;
}

export const timerListing: Listing<TimerRecord> = {
  kind: timerKind,
  entity: TimerRow,
  columns(timer) {
    const dueMs = timers.dueMsOf(timer);
    return {
      actorUid: timer.actorUid,
      dueTime: dueMs === undefined ? null : new Date(dueMs),
      attempting: isAttempting(timer),
      ...stackColumnOf(timer),
    };
  },
};
