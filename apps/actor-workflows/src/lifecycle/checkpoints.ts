import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import {
  type ActorEvent,
  actors,
  commitScopeOf,
  type Identity,
  identityOf,
  present,
  recordFailure,
} from '#domain';
import { messageOf } from '#errors';
import { concernsCaller } from '#event-store';
import { currentPrincipal } from '#messaging';
import * as pb from '#protocol';
import { Agents } from './agents.js';
import { Limits } from './limits.js';
import { Outcomes } from './outcomes.js';
import { Uploads } from './uploads.js';

type Attempt = {
  snapshotId: string;
  epoch: number;
  spareRequests: boolean;
  /** The only checkpoint under way that it may push aside. Unset: any. */
  replaces?: string;
  /** The point that it is to become. */
  wanted?: actors.PointCommand;
};

const aborted = (failure: pb.OperationFailure): ActorEvent =>
  create(pb.ActorCheckpointAbortedSchema, { failure });

const failed = (message: string): ActorEvent =>
  aborted(recordFailure({ code: 'UNAVAILABLE', reason: 'CHECKPOINT_FAILED', message }));

/** Stores snapshots of actors that run on. Nothing is retried here, since whoever wants one asks until one is stored. */
@Injectable()
export class Checkpoints {
  constructor(
    private readonly agents: Agents,
    private readonly uploads: Uploads,
    private readonly outcomes: Outcomes,
    private readonly limits: Limits,
  ) {}

  /** Whether the actor now has the new snapshot. */
  async take({
    actor,
    epoch,
    spareRequests,
  }: Pick<pb.CheckpointRequest, 'actor' | 'epoch' | 'spareRequests'>): Promise<boolean> {
    const snapshotId = randomUUID();
    const after = await this.attempt(present(actor), { snapshotId, epoch, spareRequests });
    return after?.snapshot?.id === snapshotId;
  }

  /** Gives the actor as it is afterwards. */
  async attempt(identity: Identity, attempt: Attempt): Promise<pb.ActorRecord | undefined> {
    const { snapshotId, spareRequests, wanted } = attempt;
    const actor = await this.outcomes.record(identity, (current) =>
      concernsCaller(current) ? actors.startCheckpoint(current, attempt) : [],
    );
    if (actor?.checkpointId !== snapshotId) return actor;
    const outcome = await this.save(actor, spareRequests).catch((error: unknown) => failed(messageOf(error)));
    return this.outcomes.record(identity, (current) =>
      actors.concludeCheckpoint(current, snapshotId, [outcome], { principal: currentPrincipal(), wanted }),
    );
  }

  private async save(actor: pb.ActorRecord, spareRequests: boolean): Promise<ActorEvent> {
    const id = actor.checkpointId;
    const { refusal, crash, scope } = await this.agents.call(actor, pb.AgentService.method.capture, {
      actor: identityOf(actor),
      epoch: actor.epoch,
      captureId: id,
      scope: commitScopeOf(actor),
      spareRequests,
      keepRunning: true,
      storesMemory: true,
      limitMs: this.limits.stepMs,
    });
    if (refusal) return aborted(refusal);
    if (crash) return create(pb.ActorCrashedSchema, { crash });
    const { snapshot, crash: loss } = await this.uploads.store(actor, { id, scope }, id);
    return loss ? failed(loss.message) : create(pb.ActorCheckpointedSchema, { snapshot });
  }
}
