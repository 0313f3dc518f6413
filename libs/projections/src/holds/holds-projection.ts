import { createHash } from 'node:crypto';
import { Entity, PrimaryKey } from '@mikro-orm/core';
import type { EntityManager } from '@mikro-orm/postgresql';
import { allKinds } from '#domain';
import { snapshotsRoot } from '#protocol';
import { executeBound, lastOfEach, type Projection } from '../projection.js';

/** One key of a bundle: a set of keys that is kept once, however many hold it, and only while some do. */
@Entity({ tableName: 'hold' })
export class HoldRow {
  /** A hash of its keys. */
  @PrimaryKey({ type: 'uuid' }) bundle!: string;
  /** A key in the store, or the prefix of a snapshot that is being written. */
  @PrimaryKey({ type: 'text' }) key!: string;
}

@Entity({ tableName: 'holding' })
export class HoldingRow {
  /** The uid of a resource. */
  @PrimaryKey({ type: 'text' }) holder!: string;
  @PrimaryKey({ type: 'uuid' }) bundle!: string;
}

/** For a query: each holder with each key that it holds. */
export const heldKeys = 'holding join hold using (bundle)';

type Holding = { holder: string; bundle: string; keys: string[] };

/** What each resource needs the store to keep. */
export const holdsProjection: Projection = {
  name: 'holds',
  entities: [HoldRow, HoldingRow],
  kinds: allKinds.filter(({ holds }) => holds),

  async apply(em, kind, commits) {
    const latest = lastOfEach(commits, ({ uid }) => uid);
    const holdings = latest.flatMap(({ uid, state }) =>
      holdingsOf(uid, (state && kind.holds?.(state)) ?? []),
    );
    const released = await replaceHoldings(
      em,
      latest.map(({ uid }) => uid),
      holdings,
    );
    await addBundles(em, holdings);
    if (released.length > 0) await dropUnheld(em, released);
  },
};

/** Snapshots apart from the rest, since all actors of a template in an atespace have the same images and keys. */
function holdingsOf(holder: string, held: string[]): Holding[] {
  const sorted = [...new Set(held)].sort();
  return [true, false]
    .map((ofSnapshots) => sorted.filter((key) => key.startsWith(snapshotsRoot) === ofSnapshots))
    .filter((keys) => keys.length > 0)
    .map((keys) => ({ holder, keys, bundle: bundleOf(keys) }));
}

const bundleOf = (keys: string[]): string =>
  createHash('sha256').update(JSON.stringify(keys)).digest('hex').slice(0, 32);

/** Gives the bundles that one of the holders let go. */
async function replaceHoldings(em: EntityManager, holders: string[], holdings: Holding[]): Promise<string[]> {
  const rows = await executeBound<{ bundle: string }>(
    em,
    `with wanted as (select * from unnest(?::text[], ?::uuid[])),
          added as (insert into holding table wanted on conflict do nothing)
     delete from holding where holder = any(?) and (holder, bundle) not in (table wanted) returning bundle`,
    [holdings.map(({ holder }) => holder), holdings.map(({ bundle }) => bundle), holders],
  );
  return [...new Set(rows.map(({ bundle }) => bundle))];
}

async function addBundles(em: EntityManager, holdings: Holding[]): Promise<void> {
  const bundles = [...new Map(holdings.map(({ bundle, keys }) => [bundle, keys]))];
  await executeBound(
    em,
    'insert into hold select * from unnest(?::uuid[], ?::text[]) on conflict do nothing',
    [bundles.flatMap(([bundle, keys]) => keys.map(() => bundle)), bundles.flatMap(([, keys]) => keys)],
  );
}

async function dropUnheld(em: EntityManager, bundles: string[]): Promise<void> {
  await executeBound(
    em,
    `delete from hold where bundle = any(array(
       select id from unnest(?::uuid[]) id where not ${occursIn('holding', 'bundle', 'id')}))`,
    [bundles],
  );
}

/** One step in the column's index. For `exists`, Postgres scans a table that is mostly one value. */
export const occursIn = (table: string, column: string, value: string): string =>
  `coalesce((select ${column} from ${table} where ${column} >= ${value} order by 1 limit 1) = ${value}, false)`;
