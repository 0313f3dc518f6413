import { Controller, Inject } from '@nestjs/common';
import { imageView, noRoomForUpload, uploadKind, uploadNotOpen } from '#domain';
import { hasReason, TorporError } from '#errors';
import { Resources } from '#event-store';
import { Bus, Handles, type Reply } from '#messaging';
import { type ObjectStore, putBlob } from '#object-store';
import { Catalog, imageListing } from '#projections';
import { BlobReceiptService, ImageService, type ListImagesRequest, type UploadBlobRequest } from '#protocol';
import { theStore } from '#service-host';
import { Forwards } from '../controllers/forwards.js';
import { paged } from '../paging.js';
import { Arrivals } from './arrivals.js';

const { deleteImage, finishUpload, listImages, resolveImage, startUpload, uploadBlob } = ImageService.method;
const { getRoom, noteBlob, refuseUpload } = BlobReceiptService.method;
const largestBlobGiB = 16;

@Controller()
@Forwards(startUpload, finishUpload, deleteImage, resolveImage)
export class ImagesController {
  private readonly arrivals = new Arrivals();

  constructor(
    readonly bus: Bus,
    @Inject(theStore) private readonly store: ObjectStore,
    private readonly resources: Resources,
    private readonly catalog: Catalog,
  ) {}

  @Handles(listImages)
  async list(request: ListImagesRequest): Promise<Reply<typeof listImages>> {
    const { items, nextPageToken } = await paged(
      request,
      // Whoever may list any images sees the shared ones too.
      ({ within, ...query }) =>
        this.catalog.page(imageListing, {
          ...query,
          within: Array.isArray(within) ? [...within, ''] : within,
        }),
      (record) => record,
    );
    return { images: items.map(imageView), nextPageToken };
  }

  /** Blobs go straight to the store: they are named by their content, and far too large for NATS. */
  @Handles(uploadBlob)
  async upload(requests: AsyncGenerator<UploadBlobRequest>): Promise<Reply<typeof uploadBlob>> {
    const first = await requests.next();
    const { atespace = '', uploadId = '', digest = '' } = first.done ? {} : first.value;
    const upload = uploadId ? await this.resources.find(uploadKind, { atespace, name: uploadId }) : undefined;
    if (!upload) throw uploadNotOpen(uploadId);
    if (!upload.blobs.includes(digest)) throw blobNotHeld(digest);
    return this.arrivals.during(atespace, async (count) => {
      const { bytes: room } = atespace
        ? await this.bus.call(getRoom, { atespace, digest }, { repeatable: true })
        : {};
      let size = 0;
      async function* content(): AsyncGenerator<Uint8Array> {
        for (let next = first; !next.done; next = await requests.next()) {
          const { data } = next.value;
          size += data.length;
          if (size > largestBlobGiB * 2 ** 30) throw blobTooLarge();
          if (room !== undefined && count(data.length) > room) throw noRoomForUpload(atespace);
          yield data;
        }
      }
      await putBlob(this.store, digest, content()).catch(async (error: unknown) => {
        if (hasReason(error, 'QUOTA_STORED_BYTES')) await this.bus.call(refuseUpload, { atespace, uploadId });
        throw error;
      });
      if (upload.owedBlobs.includes(digest))
        await this.bus.call(noteBlob, { atespace, uploadId, digest, sizeBytes: BigInt(size) });
      return { size: BigInt(size) };
    });
  }
}

const blobNotHeld = (digest: string): TorporError =>
  new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'BLOB_NOT_IN_UPLOAD',
    message: `digest: "${digest}" is not one of this upload's. Name every blob in StartUpload.`,
  });

const blobTooLarge = (): TorporError =>
  new TorporError({
    code: 'RESOURCE_EXHAUSTED',
    reason: 'BLOB_TOO_LARGE',
    message: `A blob may have at most ${largestBlobGiB} GiB. Split the image into smaller layers.`,
  });
