import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import { backoff, pause } from '#concurrency';
import { describe, type Identity, identityOf, isVisible, type Kind, type Ownable } from '#domain';
import { TorporError } from '#errors';
import { Resources } from '#event-store';
import { Catalog, type Listing } from '#projections';

const readsAtOnce = 64;
/** Longer than it takes another replica to settle what a dead process had reserved. */
const pendingWaitMs = 20_000;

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
    const matching = { stackUid: uid, pending: { $in: [true, false] } };
    const listed = await this.catalog.all(listing, { atespace, matching });
    const endMs = performance.now() + pendingWaitMs;
    const owned = await Promise.all(listed.map((each) => this.settled(listing.kind, each, endMs)));
    const known = new Set(owned.map((each) => each?.metadata?.name));
    const others = await Promise.all(
      names
        .filter((name) => !known.has(name))
        .map((name) => this.limit(() => this.resources.find(listing.kind, { atespace, name }))),
    );
    return [...owned, ...others].filter(isVisible);
  }

  /** One that is pending could be neither made again nor deleted, and would outlive its stack. */
  private async settled<State extends Ownable>(
    kind: Kind<State>,
    listed: State,
    endMs: number,
  ): Promise<State | undefined> {
    let state: State | undefined = listed;
    for (let attempt = 0; state?.pending; attempt++) {
      if (performance.now() > endMs) {
        const message = `The ${describe(kind, identityOf(listed))} is still being created. Try again.`;
        throw new TorporError({ code: 'UNAVAILABLE', reason: 'OPERATION_DELAYED', message });
      }
      await pause(backoff(attempt, 10, 500));
      state = await this.resources.find(kind, identityOf(listed));
    }
    return state;
  }
}
