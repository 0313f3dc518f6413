import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import { type Identity, isVisible, type Ownable } from '#domain';
import { Resources } from '#event-store';
import { Catalog, type Listing } from '#projections';

const readsAtOnce = 64;

/** Finds the resources of a stack, of any kind that the log has. */
@Injectable()
export class Inventory {
  private readonly limit = pLimit(readsAtOnce);

  constructor(
    private readonly resources: Resources,
    private readonly catalog: Catalog,
  ) {}

  async list<State extends Ownable>(
    listing: Listing<State>,
    { atespace, uid }: Identity,
    names: string[],
  ): Promise<State[]> {
    const owned = await this.catalog.all(listing, { atespace, matching: { stackUid: uid } });
    const known = new Set(owned.map(({ metadata }) => metadata?.name));
    const others = await Promise.all(
      names
        .filter((name) => !known.has(name))
        .map((name) => this.limit(() => this.resources.find(listing.kind, { atespace, name }))),
    );
    return [...owned, ...others.filter(isVisible)];
  }
}
