import { Inject, Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Batcher, pause } from '#concurrency';
import {
  blobsRoot,
  digestOfBlobKey,
  imageKind,
  partialBlobsHold,
  type UploadEvent,
  uploadKind,
} from '#domain';
import { Reactions } from '#event-store';
import { isPartial, type ObjectStore, type StoredObject } from '#object-store';
import { theStore } from '#service-host';
import { BackupHolds, unlessBackingUp } from '../backup-holds.js';
import { StoreClaims } from '../store-claims.js';
import { LiveBlobs } from './live-blobs.js';
import { SweepGate } from './sweep-gate.js';
import { Uploads } from './uploads.js';

export type CollectedBlobs = { objects: number; bytes: number };

const batchSize = 250;
const stillForMs = 2000;
const restMs = 100;

/** No quota counts such blobs any more, so they cannot wait for the periodic sweep. */
const leavesBlobs = (event: UploadEvent): boolean =>
  ('leftBlobs' in event && event.leftBlobs) || ('overQuota' in event && event.overQuota);

/** Deletes the blobs that nothing holds, and what unfinished writes have left. */
@Injectable()
export class BlobCollector implements OnApplicationBootstrap {
  /** One collection at a time, so that each object is counted once. */
  private queue: Promise<unknown> = Promise.resolve();
  /** A sweep lists all blobs, so the deletions that come during one share the next. */
  private readonly releases = new Batcher<never>(
    () => unlessBackingUp(this.collect({ dryRun: false })),
    restMs,
  );

  constructor(
    @Inject(theStore) private readonly store: ObjectStore,
    private readonly claims: StoreClaims,
    private readonly live: LiveBlobs,
    private readonly gate: SweepGate,
    private readonly backups: BackupHolds,
    private readonly uploads: Uploads,
    private readonly reactions: Reactions,
  ) {}

  onApplicationBootstrap(): void {
    this.reactions.add({
      name: 'collect-blobs-after-image',
      kind: imageKind,
      when: ({ released }) => released.length > 0,
      run: () => this.releases.add([]),
    });
    this.reactions.add({
      name: 'collect-blobs-after-upload',
      kind: uploadKind,
      when: ({ events }) => events.some(leavesBlobs),
      run: () => this.releases.add([]),
    });
  }

  collect({ dryRun }: { dryRun: boolean }): Promise<CollectedBlobs> {
    const collecting = this.queue.then(() => this.sweep(dryRun));
    this.queue = collecting.catch(() => {});
    return collecting;
  }

  private async sweep(dryRun: boolean): Promise<CollectedBlobs> {
    await this.claims.verify();
    // Also in a dry run, which would otherwise count less than the real one. It deletes no data.
    await this.uploads.abandonExpired();
    const listed = await this.list();
    const live = await this.live.keys();
    const blobs = listed.filter(({ key }) => digestOfBlobKey(key) && !live.has(key));
    const partials = live.has(partialBlobsHold) ? [] : listed.filter(({ key }) => isPartial(key));
    const dead = await this.notGrowing(partials);
    if (dryRun) return totalOf([...dead, ...blobs]);

    await this.store.delete(dead.map(({ key }) => key));
    for (let start = 0; start < blobs.length; start += batchSize) {
      dead.push(...(await this.deleteUnlessWanted(blobs.slice(start, start + batchSize))));
    }
    return totalOf(dead);
  }

  /** What it has no time for is left to the next sweep. */
  private deleteUnlessWanted(blobs: StoredObject[]): Promise<StoredObject[]> {
    const digests = blobs.flatMap(({ key }) => digestOfBlobKey(key) ?? []);
    return this.gate.whileClosed(digests, async (hasTime) => {
      const live = await this.live.keys();
      await this.backups.refuseDuringBackup();
      const deleted: StoredObject[] = [];
      for (const blob of blobs) {
        if (live.has(blob.key) || !hasTime()) continue;
        await this.store.delete([blob.key]);
        deleted.push(blob);
      }
      return deleted;
    });
  }

  /** A worker stores its runtime without an upload. If this takes a stalled write for dead, it writes again. */
  private async notGrowing(partials: StoredObject[]): Promise<StoredObject[]> {
    if (partials.length === 0) return [];
    await pause(stillForMs);
    const sizes = new Map((await this.list()).map(({ key, size }) => [key, size]));
    return partials.filter(({ key, size }) => sizes.get(key) === size);
  }

  private async list(): Promise<StoredObject[]> {
    const listed: StoredObject[] = [];
    for await (const object of this.store.list(blobsRoot)) listed.push(object);
    return listed;
  }
}

const totalOf = (objects: StoredObject[]): CollectedBlobs => ({
  objects: objects.length,
  bytes: objects.reduce((total, { size }) => total + size, 0),
});
