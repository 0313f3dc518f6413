import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { timestampFromMs, timestampMs } from '@bufbuild/protobuf/wkt';
import { Inject, Injectable } from '@nestjs/common';
import { type Identity, identityOf, imageKind, present, uploadKind, uploadNotOpen } from '#domain';
import type { TorporError } from '#errors';
import { Purges, Reservations, Resources } from '#event-store';
import { digestOf, parseImageName, readImage, refOfImage } from '#images';
import { hasBlob, type ObjectStore } from '#object-store';
import { Catalog, uploadListing } from '#projections';
import * as pb from '#protocol';
import { Quotas } from '#quotas';
import { theStore } from '#service-host';
import { type OwnedReference, StoredImages } from './stored-images.js';
import { SweepGate } from './sweep-gate.js';

export type UploadName = { atespace: string; uploadId: string };

export type StartedUpload = UploadName & { missingDigests: string[] };

type Plan = OwnedReference & { digests: string[]; timeoutSeconds?: number; pulled?: boolean };

const defaultTimeoutSeconds = 2 * 3600;

const identityOfUpload = ({ atespace, uploadId }: UploadName): Identity => ({
  atespace,
  name: uploadId,
  uid: uploadId,
});

/** Holds the blobs of an image from before their first byte until the image's own record does. */
@Injectable()
export class Uploads {
  constructor(
    @Inject(theStore) private readonly store: ObjectStore,
    private readonly resources: Resources,
    private readonly reservations: Reservations,
    private readonly catalog: Catalog,
    private readonly gate: SweepGate,
    private readonly images: StoredImages,
    private readonly quotas: Quotas,
    purges: Purges,
  ) {
    purges.join(uploadKind, ({ atespace, uid }) => this.abandon({ atespace, uploadId: uid }));
  }

  async start({ atespace, reference, digests, timeoutSeconds, pulled }: Plan): Promise<StartedUpload> {
    parseImageName(reference);
    const name = { atespace, uploadId: randomUUID() };
    const metadata = identityOfUpload(name);
    const refusal = atespace && (await this.reservations.refusalOfChildIn(atespace));
    if (refusal) throw refusal;
    const noRoom = await this.refusalOfQuota({ atespace, reference }, 0);
    if (noRoom) throw noRoom;
    const blobs = [...new Set([...digests, digestOf(reference)])];
    // A pull fetches every blob, and whoever may store shared images may use all others anyway.
    const owedBlobs = atespace && !pulled ? await this.images.foreignTo(atespace, blobs) : [];
    const expireTime = timestampFromMs(Date.now() + (timeoutSeconds || defaultTimeoutSeconds) * 1000);
    await this.resources.execute(uploadKind, metadata, () => [
      create(pb.UploadStartedSchema, { metadata, reference, blobs, owedBlobs, expireTime }),
    ]);
    await this.gate.pass(blobs);
    const missingDigests: string[] = [];
    for (const blob of blobs)
      if (owedBlobs.includes(blob) || !(await hasBlob(this.store, blob))) missingDigests.push(blob);
    return { ...name, missingDigests };
  }

  async noteReceived({ digest, sizeBytes, ...name }: pb.NoteBlobRequest): Promise<void> {
    await this.resources.changeIfPresent(uploadKind, identityOfUpload(name), ({ owedBlobs }) =>
      owedBlobs.includes(digest) ? [create(pb.UploadBlobReceivedSchema, { digest, sizeBytes })] : [],
    );
  }

  /** What the quota leaves for this blob, beside the others that the atespace's open uploads have brought. */
  async roomFor(atespace: string, digest: string): Promise<bigint | undefined> {
    const room = await this.quotas.roomIn(atespace);
    if (room === undefined) return undefined;
    const sizes: Record<string, bigint> = {};
    for await (const { received } of this.catalog.each(uploadListing, { within: [atespace] }))
      Object.assign(sizes, received);
    // A blob that one upload broke off with may since have come with a finished image, and be counted already.
    const uncounted = await this.images.foreignTo(atespace, Object.keys(sizes));
    return uncounted.reduce((left, blob) => (blob === digest ? left : left - present(sizes[blob])), room);
  }

  async finish(name: UploadName, { pulled }: { pulled: boolean }): Promise<pb.ImageRecord> {
    const upload = await this.resources.find(uploadKind, identityOfUpload(name));
    if (!upload) throw uploadNotOpen(name.uploadId);
    const { atespace } = name;
    const { reference, blobs, owedBlobs } = upload;
    const digest = digestOf(reference);
    // Its manifest may name any blob, also one that the store has for somebody else.
    const allowed = atespace ? blobs.filter((blob) => !owedBlobs.includes(blob)) : undefined;
    const stored = await readImage(this.store, digest, allowed);
    const noRoom = await this.refusalOfQuota({ atespace, reference }, stored.bytes);
    if (noRoom) {
      await this.abandon(name, { overQuota: true });
      throw noRoom;
    }
    const image = await this.images.record({ atespace, reference }, stored, pulled);
    await this.resources.changeIfPresent(uploadKind, identityOf(upload), ({ received }) => [
      create(pb.UploadFinishedSchema, {
        leftBlobs: Object.keys(received).some((blob) => !image.blobs.includes(blob)),
      }),
    ]);
    // The upload may have run out of time just now, or not have named every blob.
    await this.gate.pass(image.blobs);
    await readImage(this.store, digest);
    return image;
  }

  async abandon(name: UploadName, { overQuota = false } = {}): Promise<void> {
    await this.resources.changeIfPresent(uploadKind, identityOfUpload(name), () => [
      create(pb.UploadAbandonedSchema, { overQuota }),
    ]);
  }

  async abandonExpired(): Promise<void> {
    for await (const upload of this.catalog.each(uploadListing)) {
      const { atespace, uid } = identityOf(upload);
      if (timestampMs(present(upload.expireTime)) <= Date.now())
        await this.abandon({ atespace, uploadId: uid });
    }
  }

  /** An image that the atespace has already adds nothing. */
  private async refusalOfQuota(
    { atespace, reference }: OwnedReference,
    bytes: number,
  ): Promise<TorporError | undefined> {
    const refusal = await this.quotas.refusalOfImage(atespace, bytes);
    return refusal && !(await this.resources.find(imageKind, refOfImage(atespace, reference)))
      ? refusal
      : undefined;
  }
}
