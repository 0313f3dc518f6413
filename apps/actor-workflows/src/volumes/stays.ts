import { randomUUID } from 'node:crypto';
import { create, type MessageInitShape } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import {
  holderOf,
  type Identity,
  identityOf,
  keyIdsOfUpload,
  placedVolume,
  present,
  recordFailure,
  volumeKind,
  volumes,
} from '#domain';
import { hasCode, TorporError } from '#errors';
import { Resources } from '#event-store';
import { Background, Bus, workerAddress } from '#messaging';
import * as pb from '#protocol';
import { WorkerLosses } from '../lifecycle/worker-losses.js';
import { Provisioner } from './provisioner.js';

type Attached = Pick<MessageInitShape<typeof pb.StartRequestSchema>, 'externalVolumes' | 'volumeRefusal'>;

export const boundTo = (actor: pb.ActorRecord): Identity[] =>
  actor.volumes.map(({ volume, volumeUid }) => ({ ...identityOf(actor), name: volume, uid: volumeUid }));

/** For an actor that has no sandbox, or that is gone. */
export const stopped = (uid: string, actor: pb.ActorRecord | undefined): volumes.Stopped => ({
  uid,
  epoch: actor?.epoch ?? Infinity,
});

/** Brings volumes to the workers of their actors, and their data back to the store. */
@Injectable()
export class Stays {
  constructor(
    private readonly resources: Resources,
    private readonly provisioner: Provisioner,
    private readonly losses: WorkerLosses,
    private readonly bus: Bus,
    private readonly background: Background,
  ) {}

  /** A refusal goes by way of the worker, since another replica may have had the actor started by now. */
  async attach(actor: pb.ActorRecord): Promise<Attached> {
    if (!volumes.usesVolumes(actor)) return {};
    try {
      if (!volumes.hasItsVolumes(actor)) throw rebound();
      return {
        externalVolumes: await Promise.all(boundTo(actor).map((each) => this.attachOne(actor, each))),
      };
    } catch (error) {
      if (!(error instanceof TorporError) || this.background.signal.aborted) throw error;
      return { volumeRefusal: recordFailure(hasCode(error, 'ABORTED', 'NOT_FOUND') ? rebound() : error) };
    }
  }

  /** Stores what a suspend or a checkpoint has captured. An actor that is still placed runs on. */
  async saveAll(actor: pb.ActorRecord, captureId: string): Promise<void> {
    const writer = stopped(identityOf(actor).uid, actor);
    for (const volume of boundTo(actor)) await this.save(volume, writer, actor.placement ? captureId : '');
  }

  /** Ends the stay of a portable volume whose writer has stopped. If its worker is gone, that loses data. */
  async vacate(volume: pb.VolumeRecord, writer: volumes.Stopped): Promise<void> {
    if (!volumes.isUnsaved(volume, writer)) return;
    const { id, worker } = present(volume.stay);
    if (await this.losses.hasAgent(worker)) return this.save(identityOf(volume), writer);
    await this.resources.changeIfPresent(volumeKind, identityOf(volume), (current) =>
      current.stay?.id === id ? volumes.giveUpStay(current, writer) : [],
    );
  }

  async save(identity: Identity, writer: volumes.Stopped, checkpointId = ''): Promise<void> {
    const volume = await this.resources.changeIfPresent(volumeKind, identity, (current) =>
      volumes.startSave(current, writer, { snapshotId: randomUUID(), checkpointId }),
    );
    if (volume?.save?.checkpointId !== checkpointId || !volumes.isUnsaved(volume, writer)) return;
    const { save } = volume;
    try {
      const content = await this.upload(volume, save);
      await this.resources.changeIfPresent(volumeKind, identity, (current) =>
        volumes.concludeSave(current, save, content),
      );
    } catch (error) {
      // The worker also refuses a save that another replica has seen through.
      const now = await this.resources.find(volumeKind, identity);
      if (now && volumes.isUnsaved(now, writer)) throw error;
    }
  }

  private async attachOne(actor: pb.ActorRecord, identity: Identity): Promise<pb.PlacedVolume> {
    const worker = present(holderOf(actor));
    const known = await this.resources.get(volumeKind, identity);
    if (!known.provisioned) {
      const failure = await this.provisioner.provision(known, known.spec?.worker || worker);
      if (failure) throw failure;
    }
    const attachment = { actor: identityOf(actor), epoch: actor.epoch, worker, newStayId: randomUUID() };
    const { after } = await this.resources.change(volumeKind, identity, (current) =>
      volumes.attach(current, attachment),
    );
    return placedVolume(present(after));
  }

  private async upload(
    volume: pb.VolumeRecord,
    { snapshotId: id, checkpointId }: pb.VolumeSaveStarted,
  ): Promise<pb.VolumeContent | undefined> {
    const { objects, bytes, writtenBytes, usedBytes, store, keyId } = await this.bus.call(
      pb.VolumeAgentService.method.saveVolume,
      { volume: placedVolume(volume), snapshotId: id, checkpointId, storageLocation: volume.storageLocation },
      { to: workerAddress(present(volume.stay).worker), patienceMs: 0, signal: this.background.signal },
    );
    if (objects.length === 0) return undefined;
    const keyIds = keyIdsOfUpload({ id, keyId, objects }, volume.content?.snapshot);
    const snapshot = { id, scope: pb.SnapshotContentScope.DATA, objects, bytes, writtenBytes, store, keyIds };
    return create(pb.VolumeContentSchema, { snapshot, usedBytes });
  }
}

/** A wake that is refused for this reason begins again. */
const rebound = (): TorporError =>
  new TorporError({
    code: 'ABORTED',
    reason: 'WORKER_REFUSED',
    message: 'The volumes of the actor changed while it was waking. Try again.',
  });
