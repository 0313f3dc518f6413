import { Injectable } from '@nestjs/common';
import { escapeIdentifier } from 'pg';
import { describe, goldenAtespace, type Identity } from '#domain';
import { heldKeys, holdsProjection } from '../holds/holds-projection.js';
import { executeBound } from '../projection.js';
import { ProjectionAccess } from '../projection-access.js';
import { catalogProjection } from './catalog-projection.js';
import { allListings } from './listings.js';
import { StoringRow } from './rows.entity.js';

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
    return (await this.storedBytesOfEach([atespace])).get(atespace) ?? 0n;
  }

  /** Of every kind whose rows say what they store. One that stores nothing is left out. */
  async storedBytesOfEach(atespaces: string[]): Promise<Map<string, bigint>> {
    const rows = await this.projections.read(catalogProjection, (em) => {
      const holders = allListings
        .filter(({ entity }) => entity.prototype instanceof StoringRow)
        .map(({ entity }) => escapeIdentifier(em.getMetadata(entity).tableName))
        .map((table) => `select atespace, stored from ${table} where atespace = any(?)`);
      return executeBound<{ atespace: string; bytes: string }>(
        em,
        `select atespace, sum(bytes) as bytes from (
           select atespace, max(value::bigint) as bytes from (
             ${holders.join(' union all ')}
             union all select template.atespace, stored from template join tag on tag.name = template.uid
               where template.atespace = any(?) and tag.atespace = ?
           ) holders, jsonb_each_text(stored) group by atespace, key
         ) distinct_items group by atespace`,
        [...holders.map(() => atespaces), atespaces, goldenAtespace],
      );
    });
    return new Map(rows.map(({ atespace, bytes }) => [atespace, BigInt(bytes)]));
  }

  /** Names a template, an actor or a point of the atespace that makes the store keep this key, if there is one. */
  async holderOf(atespace: string, key: string): Promise<string | undefined> {
    // The query spans two projections, and each must have caught up.
    await this.projections.read(catalogProjection, async () => {});
    // A point's name is its actor's uid, a hyphen and its number.
    const [holder] = await this.projections.read(holdsProjection, (em) =>
      em.execute<{ kind: string; name: string }[]>(
        `select kind, name from (
           select 1 as rank, 'template' as kind, name, uid from template where atespace = ?
           union all select 2, 'actor', name, uid from actor where atespace = ?
           union all select 3, 'point ' || substr(point.name, length(actor_uid) + 2) || ' of the actor', actor.name, point.uid
             from actor_point point join actor on actor.atespace = point.atespace and actor.uid = actor_uid
             where point.atespace = ?
         ) owned where uid in (select holder from ${heldKeys} where key = ?) order by rank limit 1`,
        [atespace, atespace, atespace, key],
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
