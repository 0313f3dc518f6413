import { Controller, Inject } from '@nestjs/common';
import { TorporError } from '#errors';
import { Handles, type Reply } from '#messaging';
import { hasBlob, type ObjectStore, putBlob } from '#object-store';
import { type FindMissingBlobsRequest, ImageService, type UploadBlobRequest } from '#protocol';
import { theStore } from '#service-host';

const { findMissingBlobs, uploadBlob } = ImageService.method;
const largestBlobGiB = 16;

/** Blobs go straight to the store: they are named by their content, and far too large for NATS. */
@Controller()
export class ImagesController {
  constructor(@Inject(theStore) private readonly store: ObjectStore) {}

  @Handles(findMissingBlobs)
  async findMissing(request: FindMissingBlobsRequest): Promise<Reply<typeof findMissingBlobs>> {
    const digests: string[] = [];
    for (const digest of request.digests) if (!(await hasBlob(this.store, digest))) digests.push(digest);
    return { digests };
  }

  @Handles(uploadBlob)
  async upload(requests: AsyncGenerator<UploadBlobRequest>): Promise<Reply<typeof uploadBlob>> {
    const first = await requests.next();
    let size = 0;
    async function* content(): AsyncGenerator<Uint8Array> {
      for (let next = first; !next.done; next = await requests.next()) {
        size += next.value.data.length;
        if (size > largestBlobGiB * 2 ** 30) throw blobTooLarge();
        yield next.value.data;
      }
    }
    await putBlob(this.store, first.done ? '' : first.value.digest, content());
    return { size: BigInt(size) };
  }
}

const blobTooLarge = (): TorporError =>
  new TorporError({
    code: 'RESOURCE_EXHAUSTED',
    reason: 'BLOB_TOO_LARGE',
    message: `A blob may have at most ${largestBlobGiB} GiB. Split the image into smaller layers.`,
  });
