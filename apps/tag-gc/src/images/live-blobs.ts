import { buffer } from 'node:stream/consumers';
import { Inject, Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { blobsRoot, digestOfBlobKey } from '#domain';
import { hasReason } from '#errors';
import { digestsNamedIn, maxDocumentBytes } from '#images';
import { blobKey, type ObjectStore } from '#object-store';
import { Holds } from '#projections';
import { theStore } from '#service-host';

/** A hold on a manifest or index counts for all that it names, since a template knows only its digest. */
@Injectable()
export class LiveBlobs {
  private readonly named = new LRUCache<string, string[]>({ max: 100_000 });

  constructor(
    @Inject(theStore) private readonly store: ObjectStore,
    private readonly holds: Holds,
  ) {}

  /** The keys that must stay, as of this call or later. */
  async keys(): Promise<Set<string>> {
    return this.withParts(await this.holds.heldUnder(blobsRoot));
  }

  async withParts(held: Iterable<string>): Promise<Set<string>> {
    const live = new Set(held);
    // The loop also visits the keys that it adds.
    for (const key of live) {
      if (digestOfBlobKey(key)) for (const part of await this.partsOf(key)) live.add(part);
    }
    return live;
  }

  private async partsOf(key: string): Promise<string[]> {
    const known = this.named.get(key);
    if (known) return known;
    const size = await this.store.size(key);
    if (size === undefined) return [];
    try {
      const parts = size > maxDocumentBytes ? [] : digestsNamedIn(await buffer(await this.store.get(key)));
      this.named.set(key, parts.map(blobKey));
      return parts.map(blobKey);
    } catch (error) {
      if (hasReason(error, 'OBJECT_NOT_FOUND')) return [];
      throw error;
    }
  }
}
