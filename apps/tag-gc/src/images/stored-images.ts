import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { timestampMs } from '@bufbuild/protobuf/wkt';
import { Injectable } from '@nestjs/common';
import { identityOf, imageKind, present } from '#domain';
import { TorporError } from '#errors';
import { Purges, Reservations, Resources } from '#event-store';
import { namesImage, refOfImage, type StoredImage } from '#images';
import { Catalog, imageListing } from '#projections';
import { ImageDeletedSchema, type ImageRecord, ImageStoredSchema } from '#protocol';

/** A reference in an atespace. An empty atespace means the shared images. */
export type OwnedReference = { atespace: string; reference: string };

const storedAt = ({ metadata }: ImageRecord): number => timestampMs(present(metadata?.updateTime));

/** The records of the images in the store. */
@Injectable()
export class StoredImages {
  constructor(
    private readonly resources: Resources,
    private readonly reservations: Reservations,
    private readonly catalog: Catalog,
    purges: Purges,
  ) {
    purges.join(imageKind, (_identity, image) => this.remove(image));
  }

  /** Storing an image again makes it the latest of its name. */
  async record(
    { atespace, reference }: OwnedReference,
    { blobs, bytes }: StoredImage,
    pulled: boolean,
  ): Promise<ImageRecord> {
    const ref = refOfImage(atespace, reference);
    const { before, after } = await this.resources.execute(imageKind, ref, (image) => {
      const metadata = { ...ref, uid: image?.metadata?.uid ?? randomUUID() };
      return [create(ImageStoredSchema, { metadata, reference, blobs, sizeBytes: BigInt(bytes), pulled })];
    });
    // The atespace may have been closed and searched just before.
    const refusal = atespace && !before && (await this.reservations.refusalOfChildIn(atespace));
    if (!refusal) return present(after);
    await this.remove(present(after));
    throw refusal;
  }

  async delete({ atespace, reference }: OwnedReference): Promise<ImageRecord> {
    const { before } = await this.resources.execute(imageKind, refOfImage(atespace, reference), (image) =>
      image ? [create(ImageDeletedSchema)] : [],
    );
    if (before) return before;
    const image = atespace
      ? `image "${reference}" in the atespace "${atespace}"`
      : `shared image "${reference}"`;
    const message = `There is no ${image}. "torpor image list" shows those that are stored.`;
    throw new TorporError({ code: 'NOT_FOUND', reason: 'NOT_FOUND', message });
  }

  /** Whether it is the atespace's own, or shared. It reads only the log, since a boot asks. */
  async isOpenTo({ atespace, reference }: OwnedReference): Promise<boolean> {
    for (const owner of [atespace, ''])
      if (await this.resources.find(imageKind, refOfImage(owner, reference))) return true;
    return false;
  }

  /** Those of these blobs that are in none of the atespace's own images, and in no shared one. */
  async foreignTo(atespace: string, blobs: string[]): Promise<string[]> {
    const foreign = new Set(blobs);
    for await (const image of this.catalog.each(imageListing, { within: [atespace, ''] }))
      for (const blob of image.blobs) foreign.delete(blob);
    return [...foreign];
  }

  /** Pulled images do not count: their registry says what their names mean now. */
  async lastUploadedAs(name: string, atespace: string): Promise<ImageRecord | undefined> {
    let latest: ImageRecord | undefined;
    for (const owner of new Set([atespace, ''])) {
      for await (const image of this.catalog.each(imageListing, { within: [owner] })) {
        if (image.pulled || !namesImage(name, image.reference)) continue;
        if (!latest || storedAt(image) > storedAt(latest)) latest = image;
      }
      if (latest) break;
    }
    return latest;
  }

  private remove(image: ImageRecord): Promise<unknown> {
    return this.resources.changeIfPresent(imageKind, identityOf(image), () => [create(ImageDeletedSchema)]);
  }
}
