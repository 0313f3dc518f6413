import { create, fromBinary } from '@bufbuild/protobuf';
import { type FilterQuery, raw } from '@mikro-orm/core';
import type { EntityManager, QueryBuilder } from '@mikro-orm/postgresql';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { type Scope, wildcard } from '#access';
import {
  actorKind,
  atespaceKind,
  type Booking,
  describe,
  type Ref,
  type ResourceRecord,
  templateKind,
} from '#domain';
import {
  type ActorCount,
  ActorCountSchema,
  type ActorFilter,
  type ActorRecord,
  ActorState,
  type TemplateRecord,
} from '#protocol';
import { ProjectionAccess } from '../projection-access.js';
import { catalogProjection } from './catalog-projection.js';
import { actorListing, allListings, type Listing } from './listings.js';
import { ActorRow, ImageRow, type ResourceRow, TemplateRow } from './rows.entity.js';
import { type Condition, conditionsOf } from './search.js';

/** `within` leaves out what belongs to any other atespace, and `matching` gives values of a listing's own columns. */
export type Selection = { atespace?: string; within?: Scope; matching?: object; conditions?: Condition[] };

export type PageQuery = Selection & { after?: Ref; limit: number };

export type Page<State> = { records: State[]; more: boolean };

/** Keeps a page below the 4 MiB that gRPC clients accept by default. */
const pageBytes = 3 * 1024 * 1024;

export type Allocation = Booking & { actors: number };

/** Queries across resources. Each sees every write that was acknowledged before it was asked. */
@Injectable()
export class Catalog implements OnApplicationBootstrap {
  constructor(private readonly projections: ProjectionAccess) {}

  onApplicationBootstrap(): void {
    this.projections.keepCurrent(catalogProjection);
  }

  /** The resources that callers can see, in order of atespace and name. Large ones make a page short. */
  async page<State extends ResourceRecord>(
    listing: Listing<State>,
    { after, limit, ...selection }: PageQuery,
  ): Promise<Page<State>> {
    const { atespace, within = wildcard, matching, conditions = [] } = selection;
    const rows = await this.read(async (em) => {
      // The primary key has the order. Until it has statistics, Postgres would rather sort all of an atespace.
      if (!matching && conditions.length === 0) await em.execute('set local enable_sort = off');
      const query = visibleRows(em, listing, selection).select(['atespace', 'name', 'record']);
      // Given one atespace, Postgres would begin at its first name and only then compare the pair.
      const only = atespace || (within !== wildcard && within.length === 1 && within[0]);
      if (after && after.atespace === only) query.andWhere({ name: { $gt: after.name } });
      else if (after) query.andWhere('(atespace, name) > (?, ?)', [after.atespace, after.name]);
      query.orderBy({ atespace: 'asc', name: 'asc' }).limit(limit + 1);
      const { sql, bindings } = query.getKnexQuery().toSQL();
      return em.execute<{ record: Buffer | null }[]>(
        `select case when sum(length(record)) over (order by atespace, name) - length(record) < ? then record end
           as record from (${sql}) page order by atespace, name`,
        [pageBytes, ...bindings],
      );
    });
    const records = rows
      .slice(0, limit)
      .flatMap(({ record }) => (record ? [fromBinary(listing.kind.stateSchema, record)] : []));
    return { records, more: rows.length > records.length };
  }

  /** Goes through every page, and holds one at a time. */
  async *each<State extends ResourceRecord>(
    listing: Listing<State>,
    selection: Selection = {},
  ): AsyncGenerator<State> {
    for (let after: Ref | undefined; ; ) {
      const { records, more } = await this.page(listing, { ...selection, after, limit: 1000 });
      yield* records;
      if (!more) return;
      after = records.at(-1)?.metadata;
    }
  }

  /** Every page, for a selection that has a bound. */
  async all<State extends ResourceRecord>(
    listing: Listing<State>,
    selection: Selection = {},
  ): Promise<State[]> {
    const all: State[] = [];
    for await (const record of this.each(listing, selection)) all.push(record);
    return all;
  }

  searchActors(filter: ActorFilter | undefined, query: PageQuery): Promise<Page<ActorRecord>> {
    return this.page(actorListing, { ...query, conditions: conditionsOf(filter) });
  }

  async countActors(filter: ActorFilter | undefined, selection: Selection): Promise<ActorCount> {
    const conditions = conditionsOf(filter);
    const rows = await this.read((em) => {
      const query = visibleRows(em, actorListing, { ...selection, conditions });
      const sums = [raw('count(*)::int as count'), raw('sum(saved_memory_bytes) as saved')];
      query.select(['state', ...sums]).groupBy('state');
      return query.execute<{ state: ActorState; count: number; saved: number }[]>();
    });
    return create(ActorCountSchema, {
      total: rows.reduce((sum, { count }) => sum + count, 0),
      byState: Object.fromEntries(rows.map(({ state, count }) => [ActorState[state], count])),
      savedMemoryBytes: BigInt(rows.reduce((sum, { saved }) => sum + saved, 0)),
    });
  }

  /** Names one thing that an atespace holds, if it holds any. Pending resources count. */
  anyChildOf(atespace: string): Promise<string | undefined> {
    return this.read(async (em) => {
      for (const { kind, entity } of allListings) {
        if (kind.owner !== 'atespace' || kind.goesWithAtespace) continue;
        const child = await em.findOne(entity, { atespace }, { fields: ['atespace', 'name'] });
        if (child) return describe(kind, child);
      }
      return undefined;
    });
  }

  /** The atespaces that have an image with this digest, under any name. An empty one stands for a shared image. */
  async ownersOfImage(digest: string): Promise<string[]> {
    const rows = await this.read((em) =>
      em.createQueryBuilder(ImageRow).select('atespace', true).where({ digest }).execute<Ref[]>(),
    );
    return rows.map(({ atespace }) => atespace);
  }

  /** The atespaces that hold an actor of this template. */
  async usersOfTemplate(templateUid: string): Promise<string[]> {
    const rows = await this.read((em) =>
      em.createQueryBuilder(ActorRow).select('atespace', true).where({ templateUid }).execute<Ref[]>(),
    );
    return rows.map(({ atespace }) => atespace);
  }

  /** The actors that run on a worker, are paused there, or sleep while it holds their outbound calls. */
  actorsHeldBy(worker: string): Promise<ActorRecord[]> {
    return this.actors({ holder: worker });
  }

  /** The actors that take up room on a worker, in order of uid. */
  async actorsPlacedOn(
    worker: string,
    { within = wildcard, after, limit }: PageQuery,
  ): Promise<Page<ActorRecord>> {
    const visible = within === wildcard ? {} : { atespace: { $in: within } };
    const actors = await this.actors(
      { holder: worker, placed: true, uid: { $gt: after?.name ?? '' }, ...visible },
      limit + 1,
    );
    return { records: actors.slice(0, limit), more: actors.length > limit };
  }

  placedActorsOf(templateUid: string): Promise<ActorRecord[]> {
    return this.actors({ templateUid, placed: true });
  }

  placedActorsIn(atespace: string): Promise<ActorRecord[]> {
    return this.actors({ payer: atespace, placed: true });
  }

  /** Actors whose present operation began before the time. If there are too many, each call picks others. */
  async actorsBusySince(time: Date, limit: number): Promise<ActorRecord[]> {
    if (limit <= 0) return [];
    const rows = await this.read((em) =>
      em.find(ActorRow, { busySince: { $lt: time } }, { orderBy: { [raw('random()')]: 'asc' }, limit }),
    );
    return rows.map(({ record }) => fromBinary(actorKind.stateSchema, record));
  }

  /** The workers on which some actor takes up room, whether they still exist or not. */
  async workersInUse(): Promise<string[]> {
    const rows = await this.read((em) =>
      em
        .createQueryBuilder(ActorRow)
        .select('holder', true)
        .where({ holder: { $ne: null }, placed: true })
        .execute<{ holder: string }[]>(),
    );
    return rows.map(({ holder }) => holder);
  }

  /** Templates whose golden build has yet to end. If there are too many, each call picks others. */
  async unbuiltTemplates(limit: number): Promise<TemplateRecord[]> {
    const rows = await this.read((em) =>
      em.find(
        TemplateRow,
        { unbuilt: true, pending: false },
        { orderBy: { [raw('random()')]: 'asc' }, limit },
      ),
    );
    return rows.map(({ record }) => fromBinary(templateKind.stateSchema, record));
  }

  /** Gives what is booked on each of these workers. */
  async allocations(workers: string[]): Promise<(worker: string) => Allocation> {
    const totals = await this.read((em) =>
      em
        .createQueryBuilder(ActorRow)
        .select([
          'holder',
          raw('count(*)::int as actors'),
          raw('sum(cpu_millis) as "cpuMillis"'),
          raw('sum(memory_bytes) as "memoryBytes"'),
        ])
        .where({ holder: { $in: workers }, placed: true })
        .groupBy('holder')
        .execute<(Allocation & { holder: string })[]>(),
    );
    const byWorker = new Map(totals.map((total) => [total.holder, total]));
    return (worker) => byWorker.get(worker) ?? { actors: 0, cpuMillis: 0, memoryBytes: 0 };
  }

  private async actors(where: FilterQuery<ActorRow>, limit?: number): Promise<ActorRecord[]> {
    const rows = await this.read((em) => em.find(ActorRow, where, { orderBy: { uid: 'asc' }, limit }));
    return rows.map(({ record }) => fromBinary(actorKind.stateSchema, record));
  }

  private read<Result>(query: (em: EntityManager) => Promise<Result>): Promise<Result> {
    return this.projections.read(catalogProjection, query);
  }
}

function visibleRows(
  em: EntityManager,
  { kind, entity }: Listing,
  { atespace, within = wildcard, matching, conditions = [] }: Selection,
): QueryBuilder<ResourceRow> {
  const query = em.createQueryBuilder(entity).where({ pending: false, ...matching });
  if (atespace) query.andWhere({ atespace });
  if (within !== wildcard)
    query.andWhere({ [kind.name === atespaceKind.name ? 'name' : 'atespace']: { $in: within } });
  for (const [sql, ...values] of conditions) query.andWhere(sql, values);
  return query;
}
