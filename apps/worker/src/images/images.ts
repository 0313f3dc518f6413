import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import { hasCode, hasReason, TorporError } from '#errors';
import { digestOf, ImageCache, type UnpackedImage } from '#images';
import { Bus } from '#messaging';
import { blobKey, type ObjectStore, requireClaim } from '#object-store';
import { ImageSupplyService } from '#protocol';
import { theStore } from '#service-host';
import type { Instance } from '../instances/instance.js';
import type { Evictable } from '../storage/disk-space.js';

/** Gives actors their images, unpacked on this machine. */
@Injectable()
export class Images implements OnModuleInit {
  private readonly lastUsed = new Map<string, number>();

  constructor(
    @Inject(theStore) private readonly store: ObjectStore,
    private readonly cache: ImageCache,
    private readonly bus: Bus,
  ) {}

  onModuleInit(): Promise<void> {
    return this.cache.removeLeftovers();
  }

  /** Asks even if it is unpacked here: the actor's snapshots will need the image in the store. */
  async forBoot(reference: string, { actor, epoch, signal }: Instance): Promise<UnpackedImage> {
    await this.bus
      .call(ImageSupplyService.method.supplyImage, { reference, actor, epoch }, { signal })
      .catch((cause) => {
        if (!hasCode(cause, 'DEADLINE_EXCEEDED', 'INTERNAL')) throw cause;
        // It says nothing about the actor, which stays asleep.
        const message = `Its image ${reference} is not in the store yet: ${cause.message}`;
        throw new TorporError({ code: 'UNAVAILABLE', reason: 'IMAGE_NOT_READY', message, cause });
      });
    return this.unpack(digestOf(reference));
  }

  /** The image has been held since the boot, so a wake depends on no registry and no other service. */
  forRestore(reference: string): Promise<UnpackedImage> {
    return this.unpack(digestOf(reference));
  }

  evictables(inUse: Set<string>): Evictable[] {
    return this.cache
      .digests()
      .filter((digest) => !inUse.has(digest))
      .map((digest) => ({ lastUsed: this.lastUsed.get(digest) ?? 0, evict: () => this.remove(digest) }));
  }

  /** Removes the images that have left the store. */
  async forgetDeleted(inUse: () => Set<string>): Promise<void> {
    for (const digest of this.cache.digests()) {
      if ((await this.store.size(blobKey(digest))) !== undefined) continue;
      await requireClaim(this.store);
      if (!inUse().has(digest)) await this.remove(digest);
    }
  }

  private async unpack(digest: string): Promise<UnpackedImage> {
    const image = await this.cache.unpack(digest).catch(async (error: unknown) => {
      if (hasReason(error, 'IMAGE_NOT_FOUND', 'OBJECT_NOT_FOUND')) await requireClaim(this.store);
      throw error;
    });
    this.lastUsed.set(digest, performance.now());
    return image;
  }

  private remove(digest: string): Promise<void> {
    this.lastUsed.delete(digest);
    return this.cache.remove(digest);
  }
}
