import { randomUUID } from 'node:crypto';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { backoff, pause } from '#concurrency';
import {
  actorKind,
  actors,
  hasEvent,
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
import { Background } from '#messaging';
import { type ActorRecord, type VolumeRecord } from '#protocol';
import { Checkpoints } from '../lifecycle/checkpoints.js';
import { Limits } from '../lifecycle/limits.js';
import { Verbs } from '../lifecycle/verbs.js';
import { WorkerLosses } from '../lifecycle/worker-losses.js';
import { Workflows } from '../lifecycle/workflows.js';
import { Bindings } from './bindings.js';
import { Stays, stopped } from './stays.js';

const roundLimit = 5;
/** After this long, another's checkpoint is taken for one whose process died. */
const checkpointPatienceMs = 30_000;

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
    private readonly limits: Limits,
    private readonly background: Background,
  ) {}

  onApplicationBootstrap(): void {
    this.reactions.add({
      name: 'finish-volume-detachments',
      kind: volumeKind,
      when: ({ events }) => hasEvent(events, 'VolumeDetachStarted'),
      run: ({ ref, uid }) => this.finishDetach({ ...ref, uid }),
    });
  }

  /** Gives the volume once the store has all that was written to it before this call. */
  async flush(identity: Identity): Promise<VolumeRecord> {
    const startedAt = performance.now();
    for (let attempt = 0; ; attempt++) {
      const volume = await this.resources.get(volumeKind, identity);
      if (!volume.stay) return volume;
      const waitedMs = performance.now() - startedAt;
      if (waitedMs > this.limits.stepMs) throw volumes.volumeChanged(volume);
      const claimant = claimantOf(volume);
      const actor = await this.resources.find(actorKind, claimant);
      if (actor?.operation) await this.workflows.finish(actor);
      else if (!actor?.placement) await this.stays.save(identity, stopped(claimant.uid, actor));
      else if (await this.checkpoint(actor, volume, waitedMs > checkpointPatienceMs))
        return this.resources.get(volumeKind, identity);
      await pause(backoff(attempt, 5, 250), this.background.signal);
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
  private async checkpoint(actor: ActorRecord, volume: VolumeRecord, mayReplace: boolean): Promise<boolean> {
    const snapshotId = randomUUID();
    const replaces = mayReplace ? actor.checkpointId : '';
    const attempt = { snapshotId, epoch: actor.epoch, spareRequests: false, replaces };
    const after = await this.checkpoints.attempt(identityOf(actor), attempt);
    const failure = actors.failureOf(after, snapshotId);
    if (!failure || failure.reason === 'ACTOR_BUSY') return after?.snapshot?.id === snapshotId;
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
