import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import {
  actorKind,
  digestOfBlobKey,
  identityOf,
  imageKind,
  type KeyIds,
  type Kind,
  type ObjectPlace,
  objectsNeededBy,
  pointKind,
  type ResourceRecord,
  snapshotsOf,
  tagKind,
  volumeKind,
  volumeSnapshotKind,
} from '#domain';
import { hasReason, messageOf } from '#errors';
import { readImage } from '#images';
import { Bus } from '#messaging';
import { objectNotFound, readBlob } from '#object-store';
import { SnapshotKeyService, type StoredSnapshot } from '#protocol';
import { SnapshotStores } from '#service-host';
import { type Keyring, readChunks, readManifest, requireKeys } from '#snapshots';
import type { Comparison, Difference, Inquiry } from './comparison.js';
import { LoggedStates } from './logged-states.js';

const kinds: Kind[] = [imageKind, tagKind, pointKind, actorKind, volumeKind, volumeSnapshotKind];
const remedy = 'Copy the object back from a backup. Failing that, delete the resource and make it again.';
const keyRemedy =
  'Restore the installation from a backup. Failing that, delete the resource and make it again.';

/** Every object that a resource needs is in its store, and its key is in the vault. */
@Injectable()
export class StoreComparison implements Comparison {
  readonly part = 'store';

  constructor(
    private readonly states: LoggedStates,
    private readonly stores: SnapshotStores,
    private readonly bus: Bus,
  ) {}

  async run(inquiry: Inquiry): Promise<void> {
    const reader = new StoreReader(this.stores, this.bus, inquiry);
    const limit = pLimit(inquiry.deep ? 2 : 16);
    for (const kind of kinds) {
      for await (const states of this.states.all(kind, inquiry.signal)) {
        inquiry.count(states.length);
        const faults = await Promise.all(states.map((state) => limit(() => reader.faultOf(state))));
        for (const state of states.filter((_, index) => faults[index]))
          await inquiry.suspect(
            this.states.suspect(kind, identityOf(state), '', async (now) => now && reader.faultOf(now)),
          );
      }
    }
  }
}

/** Many resources share an object, so it remembers those that it found sound. */
class StoreReader {
  private readonly sound = new LRUCache<string, Promise<void>>({ max: 100_000 });

  constructor(
    private readonly stores: SnapshotStores,
    private readonly bus: Bus,
    private readonly inquiry: Inquiry,
  ) {}

  async faultOf(state: ResourceRecord): Promise<Difference | undefined> {
    try {
      for (const place of objectsNeededBy(state))
        await this.once(`object ${place.store} ${place.key}`, () => this.verifyObject(place));
      for (const [id, keyId] of snapshotsOf(state).flatMap(({ keyIds }) => Object.entries(keyIds)))
        await this.once(`key ${keyId}`, async () => void (await this.keysFor({ [id]: keyId })));
      for (const snapshot of this.inquiry.deep ? snapshotsOf(state) : [])
        await this.once(`snapshot ${snapshot.id}`, () => this.verifyChunks(snapshot));
      return undefined;
    } catch (error) {
      // Its first sentence says what is wrong, and the rest is advice for another occasion.
      const difference = messageOf(error).replace(/\. .*/s, '.');
      if (hasReason(error, 'OBJECT_NOT_FOUND', 'IMAGE_NOT_FOUND'))
        return { reason: 'OBJECT_MISSING', difference, remedy };
      if (hasReason(error, 'SNAPSHOT_DAMAGED', 'BLOB_DAMAGED'))
        return { reason: 'OBJECT_DAMAGED', difference, remedy };
      if (hasReason(error, 'SNAPSHOT_KEY_MISSING'))
        return { reason: 'KEY_MISSING', difference, remedy: keyRemedy };
      throw error;
    }
  }

  private once(key: string, verify: () => Promise<void>): Promise<void> {
    this.inquiry.signal.throwIfAborted();
    const verifying = this.sound.get(key) ?? verify();
    this.sound.set(key, verifying);
    return verifying.catch((error: unknown) => {
      this.sound.delete(key);
      throw error;
    });
  }

  private async verifyObject({ store: name, key }: ObjectPlace): Promise<void> {
    const store = this.stores.named(name);
    if ((await store.size(key)) === undefined) throw objectNotFound(key);
    const digest = digestOfBlobKey(key);
    if (!digest) return;
    // A snapshot names an image by its manifest alone. Other blobs are no images, and have no parts.
    const image = await readImage(store, digest).catch((error: unknown) => {
      if (!hasReason(error, 'INVALID_IMAGE')) throw error;
    });
    for (const blob of this.inquiry.deep ? (image?.blobs ?? [digest]) : [])
      await this.once(`blob ${blob}`, () => this.drain(readBlob(store, blob)));
  }

  private async keysFor(keyIds: KeyIds): Promise<Keyring> {
    const { signal } = this.inquiry;
    const { keys } = await this.bus.call(SnapshotKeyService.method.getSnapshotKeys, { keyIds }, { signal });
    requireKeys(keyIds, keys);
    return keys;
  }

  private async verifyChunks({ id, store: name, keyIds }: StoredSnapshot): Promise<void> {
    const store = this.stores.named(name);
    const keys = await this.keysFor(keyIds);
    for (const { chunks } of (await readManifest(store, id, keys)).trees.values())
      await this.drain(readChunks(store, chunks, keys, this.inquiry.signal));
  }

  private async drain(pieces: AsyncIterable<unknown>): Promise<void> {
    for await (const _ of pieces) this.inquiry.signal.throwIfAborted();
  }
}
