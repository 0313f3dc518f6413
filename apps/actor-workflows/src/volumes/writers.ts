import { create } from '@bufbuild/protobuf';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import {
  actorKind,
  holderOf,
  type Identity,
  identityOf,
  present,
  recordedError,
  volumeKind,
  volumes,
} from '#domain';
import { hasCode, hasReason, TorporError } from '#errors';
import { Reactions, Resources } from '#event-store';
import { type ActorRecord, CheckpointRequestSchema, type VolumeRecord } from '#protocol';
import { Checkpoints } from '../lifecycle/checkpoints.js';
import { Verbs } from '../lifecycle/verbs.js';
import { WorkerLosses } from '../lifecycle/worker-losses.js';
import { Workflows } from '../lifecycle/workflows.js';
import { Bindings } from './bindings.js';
import { Stays, stopped } from './stays.js';

const roundLimit = 5;

const claimantOf = ({ claim }: VolumeRecord): Identity => identityOf({ metadata: claim?.actor });

/** Does to a volume's actor what a snapshot or a forced detach of the volume needs. */
@Injectable()
export class Writers implements OnApplicationBootstrap {
  constructor(
    private readonly resources: Resources,
    private readonly reactions: Reactions,
    private readonly verbs: Verbs,
    private readonly workflows: Workflows,
    private readonly checkpoints: Checkpoints,
    private readonly losses: WorkerLosses,
    private readonly bindings: Bindings,
    private readonly stays: Stays,
  ) {}

  onApplicationBootstrap(): void {
    this.reactions.add({
      name: 'finish-volume-detachments',
      kind: volumeKind,
      when: ({ events }) => events.some(({ $typeName }) => $typeName === 'torpor.v1.VolumeDetachStarted'),
      run: ({ ref, uid }) => this.finishDetach({ ...ref, uid }),
    });
  }

  /** Gives the volume once the store has all that was written to it before this call. */
  async flush(identity: Identity): Promise<VolumeRecord> {
    for (let round = 0; ; round++) {
      const volume = await this.resources.get(volumeKind, identity);
      if (!volume.stay) return volume;
      if (round === roundLimit) throw volumes.volumeChanged(volume);
      const claimant = claimantOf(volume);
      const actor = await this.resources.find(actorKind, claimant);
      if (actor?.operation) await this.workflows.finish(actor);
      else if (!actor?.placement) await this.stays.save(identity, stopped(claimant.uid, actor));
      else if (await this.checkpoint(actor, volume)) return this.resources.get(volumeKind, identity);
    }
  }

  /** The claim is revoked by now, so an actor that has stopped cannot attach the volume again. */
  async finishDetach(identity: Identity): Promise<void> {
    for (let round = 0; ; round++) {
      const volume = await this.resources.find(volumeKind, identity);
      if (!volume?.claim?.revoked) return;
      if (round === roundLimit) throw volumes.volumeChanged(volume);
      const claimant = claimantOf(volume);
      const actor = await this.resources.find(actorKind, claimant);
      if (!actor || volumes.mayRebind(actor))
        await this.bindings.release(volume, stopped(claimant.uid, actor));
      else if (actor.operation) await this.workflows.finish(actor);
      else await this.stop(actor);
    }
  }

  /** False if something else came first. */
  private async checkpoint(actor: ActorRecord, volume: VolumeRecord): Promise<boolean> {
    const identity = identityOf(actor);
    const request = { actor: identity, epoch: actor.epoch, spareRequests: false };
    if (await this.checkpoints.take(create(CheckpointRequestSchema, request))) return true;
    const outcome = (await this.resources.find(actorKind, identity))?.outcome;
    const failure = outcome?.operationId === actor.outcome?.operationId ? undefined : outcome?.failure;
    if (!failure || failure.reason === 'ACTOR_BUSY') return false;
    const message = `The ${volumes.describeVolume(volume)} could not be saved: ${failure.message}`;
    throw new TorporError({ ...recordedError(failure), message });
  }

  /** An outage of the store is no reason to discard its memory, since the volume could not be saved either. */
  private async stop(actor: ActorRecord): Promise<void> {
    const identity = identityOf(actor);
    try {
      await this.verbs.suspend(identity);
    } catch (error) {
      if (hasCode(error, 'ABORTED', 'NOT_FOUND') || hasReason(error, 'ACTOR_CRASHED')) return;
      const isHopeless =
        hasCode(error, 'FAILED_PRECONDITION') || !(await this.losses.hasAgent(present(holderOf(actor))));
      if (!isHopeless) throw error;
      await this.verbs.revert(identity);
    }
  }
}
