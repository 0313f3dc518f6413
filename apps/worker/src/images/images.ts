import { Injectable } from '@nestjs/common';
import { hasCode, TorporError } from '#errors';
import { digestOf, ImageCache, type UnpackedImage } from '#images';
import { Bus } from '#messaging';
import { ImageSupplyService } from '#protocol';

/** Gives actors their images, unpacked on this machine. */
@Injectable()
export class Images {
  constructor(
    private readonly cache: ImageCache,
    private readonly bus: Bus,
  ) {}

  /** Asks even if it is unpacked here: the actor's snapshots will need the image in the store. */
  async forBoot(reference: string, signal: AbortSignal): Promise<UnpackedImage> {
    await this.bus.call(ImageSupplyService.method.supplyImage, { reference }, { signal }).catch((cause) => {
      if (!hasCode(cause, 'DEADLINE_EXCEEDED', 'INTERNAL')) throw cause;
      // It says nothing about the actor, which stays asleep.
      const message = `Its image ${reference} is not in the store yet: ${cause.message}`;
      throw new TorporError({ code: 'UNAVAILABLE', reason: 'IMAGE_NOT_READY', message, cause });
    });
    return this.cache.unpack(digestOf(reference));
  }

  /** The image has been held since the boot, so a wake depends on no registry and no other service. */
  forRestore(reference: string): Promise<UnpackedImage> {
    return this.cache.unpack(digestOf(reference));
  }
}
