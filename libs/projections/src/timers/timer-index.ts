import { fromBinary } from '@bufbuild/protobuf';
import type { EntityManager } from '@mikro-orm/postgresql';
import { Injectable } from '@nestjs/common';
import { timerKind } from '#domain';
import type { TimerRecord } from '#protocol';
import { catalogProjection } from '../catalog/catalog-projection.js';
import { ProjectionAccess } from '../projection-access.js';
import { TimerRow } from './timer-listing.js';

export type DueTimers = {
  /** Those that may begin an attempt now. */
  due: TimerRecord[];
  /** When the first of those falls due that are not due yet. */
  nextMs: number | undefined;
};

/** For the whole installation. */
const mostAttempts = 256;
const batchSize = 64;

const recordOf = ({ record }: Pick<TimerRow, 'record'>): TimerRecord =>
  fromBinary(timerKind.stateSchema, record);

/** Finds timers in the catalog. Each query sees every write that was acknowledged before it was asked. */
@Injectable()
export class TimerIndex {
  constructor(private readonly projections: ProjectionAccess) {}

  /** Pending ones too, in order of name. */
  async ofActors(actorUids: string[]): Promise<TimerRecord[]> {
    const rows = await this.read((em) =>
      em.find(TimerRow, { actorUid: { $in: actorUids } }, { orderBy: { name: 'asc' } }),
    );
    return rows.map(recordOf);
  }

  /**
   * Oldest first. An atespace gets a place only while it holds fewer than are free, so its backlog, or its
   * actors' slow answers, leave places for the others.
   */
  dueAt(nowMs: number): Promise<DueTimers> {
    const now = new Date(nowMs);
    return this.read(async (em) => {
      const [times] = await em.execute<{ first: string | null; next: string | null }[]>(
        'select (select min(due_time) from timer) as first, (select min(due_time) from timer where due_time > ?) as next',
        [now],
      );
      const isAnyDue = Boolean(times?.first && new Date(times.first) <= now);
      return {
        due: isAnyDue ? await this.share(em, now) : [],
        nextMs: times?.next ? new Date(times.next).getTime() : undefined,
      };
    });
  }

  private async share(em: EntityManager, now: Date): Promise<TimerRecord[]> {
    // An attempt that is due again has been lost, and holds no place.
    const counts = await em.execute<{ atespace: string; count: number }[]>(
      'select atespace, count(*)::int as count from timer where attempting and due_time > ? group by atespace',
      [now],
    );
    const held = new Map(counts.map(({ atespace, count }) => [atespace, count]));
    let free = counts.reduce((left, { count }) => left - count, mostAttempts);
    const sated = counts.filter(({ count }) => count >= free).map(({ atespace }) => atespace);
    const rows = await em.find(
      TimerRow,
      { dueTime: { $lte: now }, atespace: { $nin: sated } },
      { orderBy: { dueTime: 'asc' }, limit: batchSize },
    );
    const chosen: TimerRecord[] = [];
    for (const row of rows) {
      const count = held.get(row.atespace) ?? 0;
      if (count >= free) continue;
      held.set(row.atespace, count + 1);
      free--;
      chosen.push(recordOf(row));
    }
    return chosen;
  }

  private read<Result>(query: (em: EntityManager) => Promise<Result>): Promise<Result> {
    return this.projections.read(catalogProjection, query);
  }
}
