import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import {
  atespaceKind,
  globalRef,
  type Identity,
  identityOf,
  isPortable,
  ownedBy,
  preconditionFailed,
  present,
  refOf,
  storageClasses,
  type VolumeEvent,
  volumeKind,
  volumeSnapshotKind,
  volumes,
  workerKind,
} from '#domain';
import { type Creator, Reservations, Resources } from '#event-store';
import * as pb from '#protocol';
import { Offers } from './offers.js';
import { Room } from './room.js';

@Injectable()
export class VolumeCreation {
  private readonly creator: Creator<pb.VolumeRecord, VolumeEvent>;

  constructor(
    private readonly resources: Resources,
    private readonly offers: Offers,
    private readonly room: Room,
    reservations: Reservations,
  ) {
    this.creator = reservations.creatorOf({
      kind: volumeKind,
      settle: volumes.settle,
      refusalOfOtherParents: async (volume) =>
        volumes.refusalOfSnapshot(
          volume,
          await this.sourceOf({ ...present(volume.spec), metadata: volume.metadata }),
        ),
    });
  }

  async create(volume: pb.PersistentVolume, stack?: pb.StackLink): Promise<pb.VolumeRecord> {
    const [offer, snapshot] = await Promise.all([this.offers.current(), this.sourceOf(volume)]);
    const command = { ...offer, volume, snapshot, uid: randomUUID() };
    const ref = refOf(volume.metadata);
    // A first look, since what is wrong with the request says more than a quota.
    volumes.reserve(await this.resources.find(volumeKind, ref), command);
    await this.checkWorker(volume);
    await this.checkRoom(command);
    return this.creator(ref, (current) => ownedBy(stack, volumes.reserve(current, command)));
  }

  /** Makes an actor's own volume, unless another call has. The quotas of actors and of wakes bound these. */
  async ensureOwn(owner: Identity, { name, template }: volumes.Wish): Promise<pb.VolumeRecord> {
    const ref = { atespace: owner.atespace, name };
    const { storageClassName: storageClass, capacity } = template;
    const volume = create(pb.PersistentVolumeSchema, { metadata: ref, storageClass, capacity });
    const command = { ...(await this.offers.current()), volume, owner, uid: randomUUID() };
    const made = await this.creator(ref, (current) => (current ? [] : volumes.reserve(current, command)));
    return this.resources.get(volumeKind, identityOf(made));
  }

  private async sourceOf({
    metadata,
    sourceSnapshot,
  }: pb.PersistentVolume): Promise<pb.VolumeSnapshotRecord | undefined> {
    if (!sourceSnapshot) return undefined;
    return this.resources.find(volumeSnapshotKind, { ...refOf(metadata), name: sourceSnapshot });
  }

  private async checkWorker({ worker }: pb.PersistentVolume): Promise<void> {
    if (worker && !(await this.resources.find(workerKind, globalRef(worker))))
      throw preconditionFailed(
        'WORKER_MISSING',
        `volume.worker: there is no worker "${worker}". Name another, or none.`,
      );
  }

  private async checkRoom({ volume, classes, snapshot }: volumes.CreateCommand): Promise<void> {
    const atespace = await this.resources.find(atespaceKind, globalRef(refOf(volume.metadata).atespace));
    const countsAsFull = !isPortable(present(storageClasses.find(classes, volume.storageClass)));
    const addedBytes = countsAsFull ? pb.memoryBytes(volume.capacity || present(snapshot).capacity) : 0;
    const refusal = atespace && (await this.room.refusalOf(volumeKind, atespace, BigInt(addedBytes)));
    if (refusal) throw refusal;
  }
}
