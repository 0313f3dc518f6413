import { Inject, Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import { SingleFlight } from '#concurrency';
import { hasReason } from '#errors';
import {
  AllowedRegistries,
  digestOf,
  digestOfTag,
  openRemoteImage,
  parseImageName,
  type Remote,
  readImage,
} from '#images';
import { Background } from '#messaging';
import type { ObjectStore } from '#object-store';
import { theStore } from '#service-host';
import { SweepGate } from './sweep-gate.js';
import { Uploads } from './uploads.js';

/** Brings images from the allowed registries into the store. */
@Injectable()
export class Puller {
  private readonly pulls = new SingleFlight<void>();
  private readonly fewCopies = pLimit(4);
  private readonly fewLookups = pLimit(8);

  constructor(
    @Inject(theStore) private readonly store: ObjectStore,
    private readonly registries: AllowedRegistries,
    private readonly uploads: Uploads,
    private readonly gate: SweepGate,
    private readonly background: Background,
  ) {}

  /** The reference that a tag stands for now. */
  async pin(name: string): Promise<string> {
    const { tag } = parseImageName(name);
    const remote = this.registries.remoteOf(name);
    return `${name}@${await this.fewLookups(() => digestOfTag(remote, tag, this.background.signal))}`;
  }

  /** The caller holds the image's digest, so an image that is whole after the gate stays whole. */
  async supply(reference: string): Promise<void> {
    await this.gate.pass();
    if (await this.isStored(reference)) return;
    const remote = this.registries.remoteOf(reference);
    await this.pulls.run(reference, () => this.fewCopies(() => this.pull(remote, reference)));
  }

  private async isStored(reference: string): Promise<boolean> {
    try {
      await readImage(this.store, digestOf(reference));
      return true;
    } catch (error) {
      if (hasReason(error, 'IMAGE_NOT_FOUND')) return false;
      throw error;
    }
  }

  private async pull(remote: Remote, reference: string): Promise<void> {
    const image = await openRemoteImage(remote, digestOf(reference), this.background.signal);
    const { uploadId, missingDigests } = await this.uploads.start(reference, image.blobs);
    try {
      await image.copy(missingDigests, this.store);
      await this.uploads.finish(uploadId, { pulled: true });
    } catch (error) {
      await this.uploads.abandon(uploadId);
      throw error;
    }
  }
}
