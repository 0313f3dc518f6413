import { isDeepStrictEqual } from 'node:util';
import { equals, fromBinary } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { formatRef, type Ref, type ResourceRecord, refOf } from '#domain';
import { catalogProjection } from './catalog/catalog-projection.js';
import type { Listing } from './catalog/listings.js';
import type { ResourceRow } from './catalog/rows.entity.js';
import { HoldingRow, heldKeys, holdsProjection } from './holds/holds-projection.js';
import { executeBound } from './projection.js';
import { ProjectionAccess } from './projection-access.js';

/** The projections' rows as they are, to be compared with the log. Each query sees every earlier write. */
@Injectable()
export class ProjectedRows {
  constructor(private readonly projections: ProjectionAccess) {}

  /** By `formatRef`. */
  async catalogRows({ entity }: Listing, refs: Ref[]): Promise<Map<string, ResourceRow>> {
    if (refs.length === 0) return new Map();
    const rows = await this.projections.read(catalogProjection, (em) =>
      em.find(entity, { $or: refs.map(refOf) }, { disableIdentityMap: true }),
    );
    return new Map(rows.map((row) => [formatRef(row), row]));
  }

  /** In order, pending ones included. */
  catalogRefs({ entity }: Listing, after: Ref | undefined, limit: number): Promise<Ref[]> {
    return this.projections.read(catalogProjection, (em) =>
      em
        .createQueryBuilder(entity)
        .select(['atespace', 'name'])
        .where('(atespace, name) > (?, ?)', [after?.atespace ?? '', after?.name ?? ''])
        .orderBy({ atespace: 'asc', name: 'asc' })
        .limit(limit)
        .execute<Ref[]>(),
    );
  }

  /** The keys that each of these uids holds. */
  async holdsOf(holders: string[]): Promise<Map<string, Set<string>>> {
    const rows = await this.projections.read(holdsProjection, (em) =>
      executeBound<{ holder: string; key: string }>(
        em,
        `select holder, key from ${heldKeys} where holder = any(?)`,
        [holders],
      ),
    );
    const held = new Map(holders.map((holder) => [holder, new Set<string>()]));
    for (const { holder, key } of rows) held.get(holder)?.add(key);
    return held;
  }

  /** The uids that hold anything, in order. */
  async holders(after: string, limit: number): Promise<string[]> {
    const rows = await this.projections.read(holdsProjection, (em) =>
      em
        .createQueryBuilder(HoldingRow)
        .select('holder', true)
        .where({ holder: { $gt: after } })
        .orderBy({ holder: 'asc' })
        .limit(limit)
        .execute<{ holder: string }[]>(),
    );
    return rows.map(({ holder }) => holder);
  }
}

/** The columns of a row that are not what this state makes them. */
export function wrongColumns({ kind, columns }: Listing, row: ResourceRow, state: ResourceRecord): string[] {
  const expected = Object.entries({ pending: state.pending ?? false, ...columns?.(state) });
  const wrong = expected
    .filter(([name, value]) => !isDeepStrictEqual(Reflect.get(row, name) ?? null, value ?? null))
    .map(([name]) => name);
  try {
    if (equals(kind.stateSchema, fromBinary(kind.stateSchema, row.record), state)) return wrong;
  } catch {
    // A record that cannot be read is as wrong as one that differs.
  }
  return ['record', ...wrong];
}
