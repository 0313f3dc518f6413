import { Injectable } from '@nestjs/common';
import type { Scope } from '#access';
import { goldenAtespace, identityOf, type Period, present } from '#domain';
import { Catalog, type Page } from './catalog.js';
import { atespaceListing } from './listings.js';
import { type Metered, Meters, type Payer } from './meters.js';

export type Account = Metered & { deleted: boolean };

const keyOf = ({ name, uid }: Payer): string => `${name} ${uid}`;

/** Each atespace with what the meters say of it: those that exist, and those that used something and are gone. */
@Injectable()
export class Accounts {
  constructor(
    private readonly catalog: Catalog,
    private readonly meters: Meters,
  ) {}

  /** In order of name and uid. */
  async page(period: Period, query: { within: Scope; after?: Payer; limit: number }): Promise<Page<Account>> {
    const { within, after, limit } = query;
    const [metered, { records, more }] = await Promise.all([
      this.meters.payers(period, { ...query, limit: limit + 1 }),
      // The page begins with the name that the last one ended on, since a later incarnation may have that.
      this.catalog.page(atespaceListing, {
        within,
        matching: { name: { $gte: after?.name ?? '' } },
        limit: limit + 3,
      }),
    ]);
    const living = new Set(records.map((atespace) => keyOf(identityOf(atespace))));
    const existing = records
      .filter(({ metadata }) => metadata?.name !== goldenAtespace)
      .map(identityOf)
      .filter((atespace) => !after || keyOf(atespace) > keyOf(after));
    const byKey = new Map([...metered, ...existing].map((payer) => [keyOf(payer), payer]));
    const keys = [...byKey.keys()].sort();
    const totals = await this.meters.totals(
      keys.slice(0, limit).map((key) => present(byKey.get(key))),
      period,
    );
    return {
      records: totals.map((total) => ({ ...total, deleted: !living.has(keyOf(total)) })),
      more: more || keys.length > limit,
    };
  }
}
