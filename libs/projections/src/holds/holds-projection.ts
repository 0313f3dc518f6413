import { Entity, PrimaryKey } from '@mikro-orm/core';
import { allKinds } from '#domain';
import { lastOfEach, type Projection } from '../projection.js';

@Entity({ tableName: 'hold' })
export class HoldRow {
  /** The uid of a resource. */
  @PrimaryKey({ type: 'text' })
  holder!: string;

  /** A key in the store, or the prefix of a snapshot that is being written. */
  @PrimaryKey({ type: 'text' })
  key!: string;
}

/** What each resource needs the store to keep. */
export const holdsProjection: Projection = {
  name: 'holds',
  entities: [HoldRow],
  kinds: allKinds.filter(({ holds }) => holds),

  async apply(em, kind, commits) {
    const latest = lastOfEach(commits, ({ uid }) => uid);
    const rows = latest.flatMap(({ uid, state }) =>
      [...new Set(state && kind.holds?.(state))].map((key) => ({ holder: uid, key })),
    );
    await em.nativeDelete(HoldRow, { holder: { $in: latest.map(({ uid }) => uid) } });
    if (rows.length > 0) await em.insertMany(HoldRow, rows);
  },
};
