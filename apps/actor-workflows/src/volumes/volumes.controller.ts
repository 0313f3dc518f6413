import { Controller } from '@nestjs/common';
import { identityOf, present, refOf, type VolumeEvent, volumeKind, volumes, volumeView } from '#domain';
import { Purges, Resources } from '#event-store';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { Offers } from './offers.js';
import { Room } from './room.js';
import { VolumeCreation } from './volume-creation.js';
import { Writers } from './writers.js';

const { createVolume, updateVolume, deleteVolume, retryVolume, detachVolume } = pb.VolumeService.method;

@Controller()
export class VolumesController {
  constructor(
    private readonly resources: Resources,
    private readonly creation: VolumeCreation,
    private readonly offers: Offers,
    private readonly room: Room,
    private readonly writers: Writers,
    purges: Purges,
  ) {
    purges.join(volumeKind, (volume) => resources.change(volumeKind, volume, volumes.discard));
  }

  @Handles(createVolume)
  async create({ volume }: pb.CreateVolumeRequest): Promise<Reply<typeof createVolume>> {
    return { volume: volumeView(await this.creation.create(present(volume))) };
  }

  @Handles(updateVolume)
  async update({ volume: given }: pb.UpdateVolumeRequest): Promise<Reply<typeof updateVolume>> {
    const ref = refOf(given?.metadata);
    const [offer, known] = await Promise.all([this.offers.current(), this.resources.get(volumeKind, ref)]);
    const decide = (volume: pb.VolumeRecord): VolumeEvent[] => volumes.update(volume, present(given), offer);
    // The decider first, since what is wrong with the request says more than a quota.
    if (decide(known).length > 0 && given?.capacity) await this.room.checkGrowth(known, given.capacity);
    const { after, events } = await this.resources.change(volumeKind, ref, decide);
    return { volume: volumeView(present(after)), changed: events.length > 0 };
  }

  @Handles(deleteVolume)
  async delete(request: pb.DeleteVolumeRequest): Promise<Reply<typeof deleteVolume>> {
    const { before } = await this.resources.change(volumeKind, refOf(request.volume), (volume) =>
      volumes.deleteVolume(volume, request.options),
    );
    return { volume: volumeView(before) };
  }

  @Handles(retryVolume)
  async retry({ volume }: pb.RetryVolumeRequest): Promise<Reply<typeof retryVolume>> {
    const { after } = await this.resources.change(volumeKind, refOf(volume), volumes.retry);
    return { volume: volumeView(present(after)) };
  }

  @Handles(detachVolume)
  async detach(request: pb.DetachVolumeRequest): Promise<Reply<typeof detachVolume>> {
    const { before } = await this.resources.change(volumeKind, refOf(request.volume), (volume) =>
      volumes.detach(volume, request),
    );
    await this.writers.finishDetach(identityOf(before));
    return { volume: volumeView(await this.resources.get(volumeKind, identityOf(before))) };
  }
}
