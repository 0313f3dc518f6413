import { Inject, Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import { SingleFlight } from '#concurrency';
import { checkUsesImage, mayUseStoredImage, type Ref, refOf, templateKind } from '#domain';
import { hasReason } from '#errors';
import { Resources } from '#event-store';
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
import type { ActorRecord, RegistryRecord } from '#protocol';
import { theStore } from '#service-host';
import { RegistryLogins } from './registry-logins.js';
import { type OwnedReference, StoredImages } from './stored-images.js';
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
    private readonly logins: RegistryLogins,
    private readonly resources: Resources,
    private readonly images: StoredImages,
    private readonly uploads: Uploads,
    private readonly gate: SweepGate,
    private readonly background: Background,
  ) {}

  /** The reference that a tag stands for now. */
  async pin(name: string, atespace: string): Promise<string> {
    const { tag } = parseImageName(name);
    const remote = this.registries.remoteOf(name);
    const registry = await this.logins.find(atespace, remote);
    const lookUp = (remote: Remote): Promise<string> => digestOfTag(remote, tag, this.background.signal);
    return `${name}@${await this.fewLookups(() => this.logins.use(registry, remote, lookUp))}`;
  }

  testLogin(registry: Ref, image: string): Promise<RegistryRecord> {
    return this.fewLookups(() => this.logins.test(registry, image));
  }

  /** The actor holds the image's digest, so an image that is whole after the gate stays whole. */
  async supply(actor: ActorRecord, reference: string): Promise<void> {
    checkUsesImage(actor, reference);
    const { atespace } = refOf(actor.template?.metadata);
    await this.gate.pass();
    if ((await this.mayUseStored(actor, { atespace, reference })) && (await this.isStored(reference))) return;
    const remote = this.registries.remoteOf(reference);
    const registry = await this.logins.find(atespace, remote);
    // What is pulled without an atespace's own login is shared, since every atespace could pull it.
    const owned = { atespace: registry?.metadata?.atespace ?? '', reference };
    await this.pulls.run(`${owned.atespace} ${reference}`, () =>
      this.fewCopies(() => this.logins.use(registry, remote, (remote) => this.pull(remote, owned))),
    );
  }

  private async mayUseStored(actor: ActorRecord, image: OwnedReference): Promise<boolean> {
    if (mayUseStoredImage(actor, undefined, image.reference) || (await this.images.isOpenTo(image)))
      return true;
    const template = await this.resources.find(templateKind, refOf(actor.template?.metadata));
    return mayUseStoredImage(actor, template, image.reference);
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

  private async pull(remote: Remote, owned: OwnedReference): Promise<void> {
    const image = await openRemoteImage(remote, digestOf(owned.reference), this.background.signal);
    const upload = await this.uploads.start({ ...owned, digests: image.blobs, pulled: true });
    try {
      // Also those that the store has: a manifest can name a layer that its registry would not give.
      await image.copy(image.blobs, this.store);
      await this.uploads.finish(upload, { pulled: true });
    } catch (error) {
      await this.uploads.abandon(upload);
      throw error;
    }
  }
}
