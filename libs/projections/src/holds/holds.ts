import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { executeBound } from '../projection.js';
import { ProjectionAccess } from '../projection-access.js';
import { heldKeys, holdsProjection, occursIn } from './holds-projection.js';

@Injectable()
export class Holds implements OnApplicationBootstrap {
  constructor(private readonly projections: ProjectionAccess) {}

  onApplicationBootstrap(): void {
    this.projections.keepCurrent(holdsProjection);
  }

  /** Every held key that starts with a prefix, as of this call or later. */
  async heldUnder(prefix: string): Promise<Set<string>> {
    const rows = await this.projections.read(holdsProjection, (em) =>
      em.execute<{ key: string }[]>('select distinct key from hold where starts_with(key, ?)', [prefix]),
    );
    return new Set(rows.map(({ key }) => key));
  }

  /** What these resources hold, and what all others hold of that or under the prefix. */
  async split(holders: string[], prefix: string): Promise<{ own: Set<string>; others: Set<string> }> {
    const rows = await this.projections.read(holdsProjection, (em) =>
      em.execute<{ key: string; own: boolean }[]>(
        `with owner as (select jsonb_array_elements_text(?::jsonb) collate "C" as uid)
         select distinct key, uid is not null as own from ${heldKeys} left join owner on holder = uid
           where starts_with(key, ?) or key in (select key from ${heldKeys} join owner on holder = uid)`,
        [JSON.stringify(holders), prefix],
      ),
    );
    const keysWhere = (own: boolean): Set<string> =>
      new Set(rows.filter((row) => row.own === own).map(({ key }) => key));
    return { own: keysWhere(true), others: keysWhere(false) };
  }

  /** Those of these keys and prefixes that some resource holds, as of this call or later. */
  async heldAmong(keys: string[]): Promise<Set<string>> {
    const rows = await this.projections.read(holdsProjection, (em) =>
      executeBound<{ key: string }>(
        em,
        `select asked as key from unnest(?::text[]) asked where ${occursIn('hold', 'key', 'asked')}`,
        [keys],
      ),
    );
    return new Set(rows.map(({ key }) => key));
  }
}
