import { fromBinary } from '@bufbuild/protobuf';
import type { EntityManager } from '@mikro-orm/postgresql';
import { Injectable } from '@nestjs/common';
import { goldenAtespace, type Kind, present, type ResourceRecord } from '#domain';
import { ProjectionAccess } from '../projection-access.js';
import { catalogProjection } from './catalog-projection.js';
import { allListings, type Listing } from './listings.js';

const listingOf = (kind: Kind): Listing => present(allListings.find((listing) => listing.kind === kind));

const pageSize = 200;

/** What an atespace owns, of any kind. Pending resources count. */
@Injectable()
export class Belongings {
  constructor(private readonly projections: ProjectionAccess) {}

  count(kind: Kind, atespace: string): Promise<number> {
    return this.read((em) => em.count(listingOf(kind).entity, { atespace }));
  }

  async *pages<State extends ResourceRecord>(kind: Kind<State>, atespace: string): AsyncGenerator<State[]> {
    for (let after = ''; ; ) {
      const where = { atespace, name: { $gt: after } };
      const rows = await this.read((em) =>
        em.find(listingOf(kind).entity, where, { orderBy: { name: 'asc' }, limit: pageSize }),
      );
      if (rows.length > 0) yield rows.map(({ record }) => fromBinary(kind.stateSchema, record));
      if (rows.length < pageSize) return;
      after = present(rows.at(-1)).name;
    }
  }

  /** How many actors of other atespaces are pinned to its templates. */
  async borrowersOfTemplates(atespace: string): Promise<number> {
    const [row] = await this.read((em) =>
      em.execute<{ count: number }[]>(
        `select count(*)::int as count from actor where atespace not in (?, ?)
           and template_uid in (select uid collate "default" from template where atespace = ?)`,
        [atespace, goldenAtespace, atespace],
      ),
    );
    return present(row).count;
  }

  private read<Result>(query: (em: EntityManager) => Promise<Result>): Promise<Result> {
    return this.projections.read(catalogProjection, query);
  }
}
