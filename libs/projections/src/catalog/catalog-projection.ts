import { toBinary } from '@bufbuild/protobuf';
import type { EntityManager } from '@mikro-orm/postgresql';
import { escapeIdentifier } from 'pg';
import { formatRef, present } from '#domain';
import { executeBound, lastOfEach, type Projection } from '../projection.js';
import { allListings, type Listing } from './listings.js';

/** A row for each resource that exists, for lists and for rules that span resources. */
export const catalogProjection: Projection = {
  name: 'catalog',
  entities: allListings.flatMap(({ entity, details }) => (details ? [entity, details.entity] : [entity])),
  kinds: allListings.map(({ kind }) => kind),

  async apply(em, kind, commits) {
    const listing = present(allListings.find((each) => each.kind === kind));
    const latest = lastOfEach(commits, ({ ref }) => formatRef(ref));
    const gone = latest.filter(({ state }) => !state).map(({ ref }) => ref);
    const rows = latest.flatMap(({ ref, state, sequence }) => {
      if (!state) return [];
      const record = Buffer.from(toBinary(kind.stateSchema, state));
      return [{ ...ref, pending: state.pending ?? false, record, sequence, ...listing.columns?.(state) }];
    });
    if (gone.length > 0) await em.nativeDelete(listing.entity, { $or: gone });
    if (rows.length > 0) await upsert(em, listing, rows);
    await listing.details?.replace(
      em,
      latest.map(({ ref }) => ref.name),
      latest.flatMap(({ state }) => state ?? []),
    );
  },
};

/** Takes from each row what its table has a column for. The rows travel as one JSON value. */
async function upsert(
  em: EntityManager,
  { entity }: Listing,
  rows: Record<string, unknown>[],
): Promise<void> {
  const { tableName, props } = em.getMetadata(entity);
  const columns = props.map(({ name, fieldNames }) => ({ name, field: present(fieldNames[0]) }));
  const json = rows.map((row) =>
    Object.fromEntries(columns.map(({ name, field }) => [field, asJson(row[name])])),
  );
  const table = escapeIdentifier(tableName);
  const changes = columns
    .map(({ field }) => escapeIdentifier(field))
    .map((field) => `${field} = excluded.${field}`);
  await executeBound(
    em,
    `insert into ${table} select * from json_populate_recordset(null::${table}, ?)
       on conflict (atespace, name) do update set ${changes.join(', ')}`,
    [JSON.stringify(json)],
  );
}

const asJson = (value: unknown): unknown => (Buffer.isBuffer(value) ? `\\x${value.toString('hex')}` : value);
