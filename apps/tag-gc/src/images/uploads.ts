import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { timestampFromMs, timestampMs } from '@bufbuild/protobuf/wkt';
import { Inject, Injectable } from '@nestjs/common';
import { globalRef, type Identity, identityOf, present, uploadKind, uploadNotOpen } from '#domain';
import { Resources } from '#event-store';
import { digestOf, parseImageName, readImage } from '#images';
import { hasBlob, type ObjectStore } from '#object-store';
import { Catalog, uploadListing } from '#projections';
import * as pb from '#protocol';
import { theStore } from '#service-host';
import { allRecords } from './all-records.js';
import { StoredImages } from './stored-images.js';
import { SweepGate } from './sweep-gate.js';

export type StartedUpload = { uploadId: string; missingDigests: string[] };

const defaultTimeoutSeconds = 2 * 3600;

const identityOfUpload = (id: string): Identity => ({ ...globalRef(id), uid: id });

/** Holds the blobs of an image from before their first byte until the image's own record does. */
@Injectable()
export class Uploads {
  constructor(
    @Inject(theStore) private readonly store: ObjectStore,
    private readonly resources: Resources,
    private readonly catalog: Catalog,
    private readonly gate: SweepGate,
    private readonly images: StoredImages,
  ) {}

  async start(reference: string, digests: string[], timeoutSeconds = 0): Promise<StartedUpload> {
    parseImageName(reference);
    const blobs = [...new Set([...digests, digestOf(reference)])];
    const metadata = identityOfUpload(randomUUID());
    const expireTime = timestampFromMs(Date.now() + (timeoutSeconds || defaultTimeoutSeconds) * 1000);
    await this.resources.execute(uploadKind, metadata, () => [
      create(pb.UploadStartedSchema, { metadata, reference, blobs, expireTime }),
    ]);
    await this.gate.pass(blobs);
    const missingDigests: string[] = [];
    for (const blob of blobs) if (!(await hasBlob(this.store, blob))) missingDigests.push(blob);
    return { uploadId: metadata.uid, missingDigests };
  }

  async finish(id: string, { pulled }: { pulled: boolean }): Promise<pb.ImageRecord> {
    const upload = await this.resources.find(uploadKind, identityOfUpload(id));
    if (!upload) throw uploadNotOpen(id);
    const digest = digestOf(upload.reference);
    const image = await this.images.record(upload.reference, await readImage(this.store, digest), pulled);
    await this.resources.changeIfPresent(uploadKind, identityOf(upload), () => [
      create(pb.UploadFinishedSchema),
    ]);
    // The upload may have run out of time just now, or not have named every blob.
    await this.gate.pass(image.blobs);
    await readImage(this.store, digest);
    return image;
  }

  async abandon(id: string): Promise<void> {
    await this.resources.changeIfPresent(uploadKind, identityOfUpload(id), () => [
      create(pb.UploadAbandonedSchema),
    ]);
  }

  async abandonExpired(): Promise<void> {
    for await (const upload of allRecords(this.catalog, uploadListing)) {
      if (timestampMs(present(upload.expireTime)) <= Date.now()) await this.abandon(identityOf(upload).uid);
    }
  }
}
