import { Injectable } from '@nestjs/common';
import { describe, goldenAtespace, type Identity } from '#domain';
import { heldKeys, holdsProjection } from '../holds/holds-projection.js';
import { ProjectionAccess } from '../projection-access.js';
import { catalogProjection } from './catalog-projection.js';

/** What atespaces use. Each query sees every write that was acknowledged before it was asked. */
@Injectable()
export class Usage {
  constructor(private readonly projections: ProjectionAccess) {}

  /** Those that callers can see. */
  actors(atespace: string): Promise<number> {
    return this.number('select count(*) as n from actor where atespace = ? and not pending', [atespace]);
  }

  /**
   * The actors that have a better claim than a pending one to a place in its atespace: those that are confirmed,
   * and those that were reserved before it. So of racing creates, the first to reach the log win.
   */
  actorsAheadOf({ atespace, name, uid }: Identity): Promise<number> {
    return this.number(
      `select count(*) as n from actor where atespace = ? and uid <> ? and (not pending or
         coalesce(sequence < (select sequence from actor where atespace = ? and name = ? and uid = ?), true))`,
      [atespace, uid, atespace, name, uid],
    );
  }

  runningActors(atespace: string): Promise<number> {
    return this.number('select count(*) as n from actor where payer = ? and placed', [atespace]);
  }

  async storedBytes(atespace: string): Promise<bigint> {
    const bytes = await this.number(
      `select coalesce(sum(bytes), 0) as n from (
         select max(value::bigint) as bytes from (
           select stored from actor where atespace = ?
           union all select stored from tag where atespace = ?
           union all select stored from image where atespace = ?
           union all select stored from tag
             where atespace = ? and name in (select uid from template where atespace = ?)
         ) holders, jsonb_each_text(stored) group by key
       ) distinct_items`,
      [atespace, atespace, atespace, goldenAtespace, atespace],
    );
    return BigInt(bytes);
  }

  /** Names a template or an actor of the atespace that makes the store keep this key, if there is one. */
  async holderOf(atespace: string, key: string): Promise<string | undefined> {
    // The query spans two projections, and each must have caught up.
    await this.projections.read(catalogProjection, async () => {});
    const [holder] = await this.projections.read(holdsProjection, (em) =>
      em.execute<{ kind: string; name: string }[]>(
        `select kind, name from (
           select 'template' as kind, name, uid from template where atespace = ?
           union all select 'actor', name, uid from actor where atespace = ?
         ) owned where uid in (select holder from ${heldKeys} where key = ?) order by kind desc limit 1`,
        [atespace, atespace, key],
      ),
    );
    return holder && describe({ name: holder.kind }, { atespace, name: holder.name });
  }

  private async number(sql: string, parameters: string[]): Promise<number> {
    const [row] = await this.projections.read(catalogProjection, (em) =>
      em.execute<{ n: string }[]>(sql, parameters),
    );
    return Number(row?.n);
  }
}
