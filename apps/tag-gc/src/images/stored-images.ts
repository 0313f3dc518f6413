import { createHash, randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { timestampMs } from '@bufbuild/protobuf/wkt';
import { Injectable } from '@nestjs/common';
import { globalRef, imageKind, present, type Ref } from '#domain';
import { TorporError } from '#errors';
import { Resources } from '#event-store';
import { namesImage, type StoredImage } from '#images';
import { Catalog, imageListing } from '#projections';
import { ImageDeletedSchema, type ImageRecord, ImageStoredSchema } from '#protocol';
import { allRecords } from './all-records.js';

/** A reference has characters that a subject cannot hold. */
const refOfImage = (reference: string): Ref =>
  globalRef(createHash('sha256').update(reference).digest('hex'));

const storedAt = ({ metadata }: ImageRecord): number => timestampMs(present(metadata?.updateTime));

/** The records of the images in the store. */
@Injectable()
export class StoredImages {
  constructor(
    private readonly resources: Resources,
    private readonly catalog: Catalog,
  ) {}

  /** Storing an image again makes it the latest of its name. */
  async record(reference: string, { blobs, bytes }: StoredImage, pulled: boolean): Promise<ImageRecord> {
    const ref = refOfImage(reference);
    const { after } = await this.resources.execute(imageKind, ref, (image) => {
      const metadata = { ...ref, uid: image?.metadata?.uid ?? randomUUID() };
      return [create(ImageStoredSchema, { metadata, reference, blobs, sizeBytes: BigInt(bytes), pulled })];
    });
    return present(after);
  }

  async delete(reference: string): Promise<ImageRecord> {
    const { before } = await this.resources.execute(imageKind, refOfImage(reference), (image) =>
      image ? [create(ImageDeletedSchema)] : [],
    );
    if (before) return before;
    const message = `There is no image "${reference}". "torpor image list" shows those that are stored.`;
    throw new TorporError({ code: 'NOT_FOUND', reason: 'NOT_FOUND', message });
  }

  /** Pulled images do not count: their registry says what their names mean now. */
  async lastUploadedAs(name: string): Promise<ImageRecord | undefined> {
    let latest: ImageRecord | undefined;
    for await (const image of allRecords(this.catalog, imageListing)) {
      if (image.pulled || !namesImage(name, image.reference)) continue;
      if (!latest || storedAt(image) > storedAt(latest)) latest = image;
    }
    return latest;
  }
}
