import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { ProjectionAccess } from '../projection-access.js';
import { HoldRow, holdsProjection } from './holds-projection.js';

@Injectable()
export class Holds implements OnApplicationBootstrap {
  constructor(private readonly projections: ProjectionAccess) {}

  onApplicationBootstrap(): void {
    this.projections.keepCurrent(holdsProjection);
  }

  /** Those of these keys and prefixes that some resource holds, as of this call or later. */
  async heldAmong(keys: string[]): Promise<Set<string>> {
    const rows = await this.projections.read(holdsProjection, (em) =>
      em
        .createQueryBuilder(HoldRow)
        .select('key', true)
        .where({ key: { $in: keys } })
        .execute<{ key: string }[]>(),
    );
    return new Set(rows.map(({ key }) => key));
  }
}
