import { Injectable } from '@nestjs/common';
import { type Scope, wildcard } from '#access';
import { type Period, storageLookBackMs } from '#domain';
import { executeBound } from '../projection.js';
import { ProjectionAccess } from '../projection-access.js';
import { catalogProjection } from './catalog-projection.js';

/** One incarnation of an atespace, living or not. */
export type Payer = { name: string; uid: string };

/** `storedBytes` is the last level that was recorded before the period's end, at `storedAt`. */
export type Metered = Payer & {
  awakeMs: number;
  cpuMs: number;
  storedByteHours: number;
  storedBytes: number;
  storedAt: Date | null;
};

const lookBack = ({ since }: Period): Date => new Date(since - storageLookBackMs);

/** Sums the meters. Each query sees every write that was acknowledged before it was asked. */
@Injectable()
export class Meters {
  constructor(private readonly projections: ProjectionAccess) {}

  /** In order: those that used something in the period, or may have entered it with stored bytes. */
  payers(
    period: Period,
    { within, after, limit }: { within: Scope; after?: Payer; limit: number },
  ): Promise<Payer[]> {
    const names = within === wildcard ? undefined : within;
    return this.query(
      `select distinct payer as name, payer_uid as uid from meter_line
         where (payer, payer_uid) > (?, ?) ${names ? 'and payer = any(?)' : ''}
           and time >= ? and time < ? and (time >= ? or stored_bytes > 0)
         order by 1, 2 limit ?`,
      [
        after?.name ?? '',
        after?.uid ?? '',
        ...(names ? [names] : []),
        lookBack(period),
        new Date(period.until),
        new Date(period.since),
        limit,
      ],
    );
  }

  /** A level of stored bytes holds until the next one, so two that say the same count as one. */
  totals(payers: Payer[], period: Period): Promise<Metered[]> {
    return this.query(
      `select payers.*, used.*, stored.* from unnest(?::text[], ?::text[]) with ordinality as payers (name, uid, place),
         (select ?::timestamptz as earliest, ?::timestamptz as since, ?::timestamptz as until) period,
         lateral (
           select coalesce(sum(awake_ms), 0)::float8 as "awakeMs", coalesce(sum(cpu_ms), 0)::float8 as "cpuMs"
             from meter_line where payer = name and payer_uid = uid and time >= since and time < until
         ) used,
         lateral (
           select coalesce(sum(stored_bytes * extract(epoch from ended - greatest(time, since)) / 3600)
               filter (where ended > since), 0)::float8 as "storedByteHours",
             coalesce(max(stored_bytes) filter (where ended = until), 0)::float8 as "storedBytes",
             max(time) as "storedAt"
           from (
             select time, stored_bytes, lead(time, 1, until) over (order by time, meter) as ended from meter_line
               where payer = name and payer_uid = uid and time >= earliest and time < until and stored_bytes is not null
           ) levels
         ) stored
         order by place`,
      [
        payers.map(({ name }) => name),
        payers.map(({ uid }) => uid),
        lookBack(period),
        new Date(period.since),
        new Date(period.until),
      ],
    );
  }

  private query<Row>(sql: string, values: (string | number | Date | string[])[]): Promise<Row[]> {
    return this.projections.read(catalogProjection, (em) => executeBound<Row>(em, sql, values));
  }
}
