import { Controller } from '@nestjs/common';
import { imageView } from '#domain';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { Puller } from './puller.js';
import { StoredImages } from './stored-images.js';
import { Uploads } from './uploads.js';

const { deleteImage, finishUpload, resolveImage, startUpload } = pb.ImageService.method;
const { supplyImage } = pb.ImageSupplyService.method;

@Controller()
export class ImagesController {
  constructor(
    private readonly images: StoredImages,
    private readonly uploads: Uploads,
    private readonly puller: Puller,
  ) {}

  @Handles(startUpload)
  start({ reference, digests, timeoutSeconds }: pb.StartUploadRequest): Promise<Reply<typeof startUpload>> {
    return this.uploads.start(reference, digests, timeoutSeconds);
  }

  @Handles(finishUpload)
  async finish({ uploadId }: pb.FinishUploadRequest): Promise<Reply<typeof finishUpload>> {
    return { image: imageView(await this.uploads.finish(uploadId, { pulled: false })) };
  }

  @Handles(deleteImage)
  async delete({ reference }: pb.DeleteImageRequest): Promise<Reply<typeof deleteImage>> {
    return { image: imageView(await this.images.delete(reference)) };
  }

  @Handles(resolveImage)
  async resolve({ name }: pb.ResolveImageRequest): Promise<Reply<typeof resolveImage>> {
    const uploaded = await this.images.lastUploadedAs(name);
    return { reference: uploaded?.reference ?? (await this.puller.pin(name)) };
  }

  @Handles(supplyImage)
  async supply({ reference }: pb.SupplyImageRequest): Promise<Reply<typeof supplyImage>> {
    await this.puller.supply(reference);
    return {};
  }
}
