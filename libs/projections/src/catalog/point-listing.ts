import { toBinary } from '@bufbuild/protobuf';
import { Entity, Property } from '@mikro-orm/core';
import { pointKind, present, storedByPoint } from '#domain';
import { type PointRecord, PointSchema } from '#protocol';
import type { Listing } from './listings.js';
import { StoringRow } from './rows.entity.js';

@Entity({ tableName: 'actor_point' })
export class PointRow extends StoringRow {
  @Property({ type: 'text' })
  uid!: string;

  @Property({ type: 'text' })
  actorUid!: string;

  /** What the API shows of it, which is small beside its record. */
  @Property({ type: 'blob' })
  summary!: Buffer;
}

export const pointListing: Listing<PointRecord> = {
  kind: pointKind,
  entity: PointRow,
  columns: (record) => ({
    uid: record.metadata?.uid,
    actorUid: record.actorUid,
    summary: Buffer.from(toBinary(PointSchema, present(record.point))),
    stored: storedByPoint(record),
  }),
};
