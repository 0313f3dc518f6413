import { toBinary } from '@bufbuild/protobuf';
import { formatRef, present } from '#domain';
import { lastOfEach, type Projection } from '../projection.js';
import { allListings } from './listings.js';

/** A row for each resource that exists, for lists and for rules that span resources. */
export const catalogProjection: Projection = {
  name: 'catalog',
  entities: allListings.map(({ entity }) => entity),
  kinds: allListings.map(({ kind }) => kind),

  async apply(em, kind, commits) {
    const { entity, columns, sequenced } = present(allListings.find((listing) => listing.kind === kind));
    const latest = lastOfEach(commits, ({ ref }) => formatRef(ref));
    const gone = latest.filter(({ state }) => !state).map(({ ref }) => ref);
    const rows = latest.flatMap(({ ref, state, sequence }) => {
      if (!state) return [];
      const record = Buffer.from(toBinary(kind.stateSchema, state));
      return [
        {
          ...ref,
          pending: state.pending ?? false,
          record,
          ...columns?.(state),
          ...(sequenced && { sequence }),
        },
      ];
    });
    if (gone.length > 0) await em.nativeDelete(entity, { $or: gone });
    if (rows.length > 0)
      await em
        .createQueryBuilder(entity)
        .insert(rows)
        .onConflict(['atespace', 'name'])
        .merge()
        .execute('run');
  },
};
