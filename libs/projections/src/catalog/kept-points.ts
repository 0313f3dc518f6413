import { fromBinary } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import type { Identity } from '#domain';
import { type Point, PointSchema } from '#protocol';
import { ProjectionAccess } from '../projection-access.js';
import { catalogProjection } from './catalog-projection.js';
import { PointRow } from './point-listing.js';

/** Lists actors' points. Each query sees every write that was acknowledged before it was asked. */
@Injectable()
export class KeptPoints {
  constructor(private readonly projections: ProjectionAccess) {}

  /** Oldest first. */
  async of({ uid }: Identity, { evenPending } = { evenPending: false }): Promise<Point[]> {
    const where = evenPending ? { actorUid: uid } : { actorUid: uid, pending: false };
    const rows = await this.projections.read(catalogProjection, (em) =>
      em.find(PointRow, where, { fields: ['summary'] }),
    );
    return rows
      .map(({ summary }) => fromBinary(PointSchema, summary))
      .sort((one, other) => Number(one.id) - Number(other.id));
  }
}
