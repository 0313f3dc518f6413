import { Controller } from '@nestjs/common';
import { imageView, refOf, registryView } from '#domain';
import { Resources, requirePlacedOnCaller } from '#event-store';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { Quotas } from '#quotas';
import { Puller } from './puller.js';
import { StoredImages } from './stored-images.js';
import { Uploads } from './uploads.js';

const { deleteImage, finishUpload, resolveImage, startUpload } = pb.ImageService.method;
const { getRoom, noteBlob, refuseUpload } = pb.BlobReceiptService.method;
const { supplyImage } = pb.ImageSupplyService.method;
const { testRegistry } = pb.RegistryService.method;

@Controller()
export class ImagesController {
  constructor(
    private readonly images: StoredImages,
    private readonly uploads: Uploads,
    private readonly puller: Puller,
    private readonly resources: Resources,
    private readonly quotas: Quotas,
  ) {}

  @Handles(startUpload)
  start(request: pb.StartUploadRequest): Promise<Reply<typeof startUpload>> {
    return this.uploads.start(request);
  }

  @Handles(noteBlob)
  note(request: pb.NoteBlobRequest): Promise<void> {
    return this.uploads.noteReceived(request);
  }

  @Handles(getRoom)
  async room({ atespace, digest }: pb.GetRoomRequest): Promise<Reply<typeof getRoom>> {
    return { bytes: await this.uploads.roomFor(atespace, digest) };
  }

  @Handles(refuseUpload)
  refuse(request: pb.RefuseUploadRequest): Promise<void> {
    return this.uploads.abandon(request, { overQuota: true });
  }

  @Handles(finishUpload)
  async finish(request: pb.FinishUploadRequest): Promise<Reply<typeof finishUpload>> {
    return { image: imageView(await this.uploads.finish(request, { pulled: false })) };
  }

  @Handles(deleteImage)
  async delete(request: pb.DeleteImageRequest): Promise<Reply<typeof deleteImage>> {
    await this.quotas.checkImageMayGo(request.atespace, request.reference);
    return { image: imageView(await this.images.delete(request)) };
  }

  @Handles(resolveImage)
  async resolve({ name, atespace }: pb.ResolveImageRequest): Promise<Reply<typeof resolveImage>> {
    const uploaded = await this.images.lastUploadedAs(name, atespace);
    return { reference: uploaded?.reference ?? (await this.puller.pin(name, atespace)) };
  }

  @Handles(testRegistry)
  async test({ registry, image }: pb.TestRegistryRequest): Promise<Reply<typeof testRegistry>> {
    return { registry: registryView(await this.puller.testLogin(refOf(registry), image)) };
  }

  @Handles(supplyImage)
  async supply(request: pb.SupplyImageRequest): Promise<Reply<typeof supplyImage>> {
    await this.puller.supply(await requirePlacedOnCaller(this.resources, request), request.reference);
    return {};
  }
}
