import { Controller } from '@nestjs/common';
import {
  refOf,
  storageClasses,
  storageClassesRef,
  storageClassKind,
  volumeKind,
  volumeSnapshotKind,
  volumeSnapshotView,
  volumeView,
} from '#domain';
import { Resources } from '#event-store';
import { Bus, Handles, type Reply } from '#messaging';
import { Catalog, volumeListing, volumeSnapshotListing } from '#projections';
import * as pb from '#protocol';
import { paged } from '../paging.js';
import { Forwards } from './forwards.js';

const { getVolume, listVolumes, getVolumeSnapshot, listVolumeSnapshots, ...volumeCommands } =
  pb.VolumeService.method;
const { getStorageClass, listStorageClasses, ...classCommands } = pb.StorageClassService.method;

@Controller()
@Forwards(...Object.values(volumeCommands), ...Object.values(classCommands))
export class VolumesController {
  constructor(
    readonly bus: Bus,
    private readonly resources: Resources,
    private readonly catalog: Catalog,
  ) {}

  @Handles(getVolume)
  async get({ volume }: pb.GetVolumeRequest): Promise<Reply<typeof getVolume>> {
    return { volume: volumeView(await this.resources.get(volumeKind, refOf(volume))) };
  }

  @Handles(listVolumes)
  async list(request: pb.ListVolumesRequest): Promise<Reply<typeof listVolumes>> {
    const page = await paged(request, (query) => this.catalog.page(volumeListing, query), volumeView);
    return { volumes: page.items, nextPageToken: page.nextPageToken };
  }

  @Handles(getVolumeSnapshot)
  async getSnapshot({
    volumeSnapshot,
  }: pb.GetVolumeSnapshotRequest): Promise<Reply<typeof getVolumeSnapshot>> {
    return {
      volumeSnapshot: volumeSnapshotView(await this.resources.get(volumeSnapshotKind, refOf(volumeSnapshot))),
    };
  }

  @Handles(listVolumeSnapshots)
  async listSnapshots(request: pb.ListVolumeSnapshotsRequest): Promise<Reply<typeof listVolumeSnapshots>> {
    const page = await paged(
      request,
      (query) => this.catalog.page(volumeSnapshotListing, query),
      volumeSnapshotView,
    );
    return { volumeSnapshots: page.items, nextPageToken: page.nextPageToken };
  }

  @Handles(getStorageClass)
  async getClass({ storageClass }: pb.GetStorageClassRequest): Promise<Reply<typeof getStorageClass>> {
    const record = await this.resources.find(storageClassKind, storageClassesRef);
    return { storageClass: storageClasses.view(storageClasses.get(record, refOf(storageClass).name)) };
  }

  @Handles(listStorageClasses)
  async listClasses(): Promise<Reply<typeof listStorageClasses>> {
    const record = await this.resources.find(storageClassKind, storageClassesRef);
    return { storageClasses: storageClasses.classesIn(record).map(storageClasses.view) };
  }
}
