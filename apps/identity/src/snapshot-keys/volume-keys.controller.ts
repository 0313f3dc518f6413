import { Controller } from '@nestjs/common';
import { atespaceKind, globalRef, identityOf, volumeKind } from '#domain';
import { TorporError } from '#errors';
import { Resources } from '#event-store';
import { callingWorker, Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { AtespaceKeys } from './atespace-keys.js';

const { getVolumeKeys } = pb.VolumeKeyService.method;

/** What a worker gets follows from the log, and not from what it asks for. */
@Controller()
export class VolumeKeysController {
  constructor(
    private readonly keys: AtespaceKeys,
    private readonly resources: Resources,
  ) {}

  @Handles(getVolumeKeys)
  async get({ volume: target, snapshotId }: pb.GetVolumeKeysRequest): Promise<Reply<typeof getVolumeKeys>> {
    const volume = target?.uid ? await this.resources.find(volumeKind, target) : undefined;
    const isUnderWay = !snapshotId || volume?.save?.snapshotId === snapshotId;
    if (!volume?.stay || volume.stay.worker !== callingWorker() || !isUnderWay) {
      throw new TorporError({
        code: 'PERMISSION_DENIED',
        reason: 'NOT_PLACED_ON_CALLER',
        message: 'The worker that asks does not have that volume, or is not saving it as that snapshot.',
      });
    }
    const inherited = await this.keys.forSnapshots(volume.content?.snapshot?.keyIds ?? {});
    if (!snapshotId) return { keys: inherited };
    const atespace = await this.resources.get(atespaceKind, globalRef(identityOf(volume).atespace));
    return { keys: [await this.keys.forNewSnapshot(identityOf(atespace), snapshotId), ...inherited] };
  }
}
