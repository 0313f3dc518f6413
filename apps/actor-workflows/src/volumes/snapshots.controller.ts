import { randomUUID } from 'node:crypto';
import { Controller } from '@nestjs/common';
import {
  identityOf,
  present,
  refOf,
  type VolumeSnapshotEvent,
  volumeKind,
  volumeSnapshotKind,
  volumeSnapshots,
  volumeSnapshotView,
} from '#domain';
import { type Creator, Purges, Reservations, Resources } from '#event-store';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { Room } from './room.js';
import { Writers } from './writers.js';

const { createVolumeSnapshot, deleteVolumeSnapshot } = pb.VolumeService.method;

/** A snapshot copies nothing: it holds what its volume last saved. */
@Controller()
export class VolumeSnapshotsController {
  private readonly creator: Creator<pb.VolumeSnapshotRecord, VolumeSnapshotEvent>;

  constructor(
    private readonly resources: Resources,
    private readonly writers: Writers,
    room: Room,
    reservations: Reservations,
    purges: Purges,
  ) {
    purges.join(volumeSnapshotKind, (snapshot) =>
      resources.change(volumeSnapshotKind, snapshot, volumeSnapshots.remove),
    );
    this.creator = reservations.creatorOf({
      kind: volumeSnapshotKind,
      settle: volumeSnapshots.settle,
      refusalOfQuota: async (atespace, pending) =>
        pending ? undefined : room.refusalOf(volumeSnapshotKind, atespace),
      refusalOfOtherParents: async (snapshot) =>
        volumeSnapshots.refusalOfSource(
          snapshot,
          await resources.find(volumeKind, { ...refOf(snapshot.metadata), name: snapshot.sourceVolume }),
        ),
    });
  }

  @Handles(createVolumeSnapshot)
  async create(request: pb.CreateVolumeSnapshotRequest): Promise<Reply<typeof createVolumeSnapshot>> {
    const snapshot = present(request.volumeSnapshot);
    const ref = refOf(snapshot.metadata);
    const known = await this.resources.get(volumeKind, { ...ref, name: snapshot.sourceVolume });
    // Before its actor is disturbed.
    volumeSnapshots.checkCanBeTaken(await this.resources.find(volumeSnapshotKind, ref), known);
    const command = { snapshot, uid: randomUUID(), source: await this.writers.flush(identityOf(known)) };
    const created = await this.creator(ref, (current) => volumeSnapshots.reserve(current, command));
    return { volumeSnapshot: volumeSnapshotView(created) };
  }

  @Handles(deleteVolumeSnapshot)
  async delete(request: pb.DeleteVolumeSnapshotRequest): Promise<Reply<typeof deleteVolumeSnapshot>> {
    const { before } = await this.resources.change(
      volumeSnapshotKind,
      refOf(request.volumeSnapshot),
      (snapshot) => volumeSnapshots.remove(snapshot, request.options),
    );
    return { volumeSnapshot: volumeSnapshotView(before) };
  }
}
