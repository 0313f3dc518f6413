import { create } from '@bufbuild/protobuf';
import { timestampMs } from '@bufbuild/protobuf/wkt';
import { Injectable } from '@nestjs/common';
import {
  type ActorEvent,
  actors,
  commitScopeOf,
  effectiveSettings,
  hasDurableDirectory,
  identityOf,
  idlePolicyOf,
  isAutomatic,
  isGoldenActor,
  keptConnectionsOf,
  mountingsOf,
  present,
  startPlanOf,
} from '#domain';
import { hasReason } from '#errors';
import * as pb from '#protocol';
import { type ActorRecord, ActorState, type SnapshotContentScope } from '#protocol';
import { WakeQuotas } from '../quotas/wake-quotas.js';
import { Bindings } from '../volumes/bindings.js';
import { Stays } from '../volumes/stays.js';
import { Agents } from './agents.js';
import { IdlePolicies } from './idle-policies.js';
import { Limits } from './limits.js';
import { Uploads } from './uploads.js';
import { WorkerLosses } from './worker-losses.js';

const agent = pb.AgentService.method;

const crashed = (crash: pb.CrashReport): ActorEvent[] => [create(pb.ActorCrashedSchema, { crash })];

const probeTimeMs = ({ template }: ActorRecord): number =>
  present(template).containers.reduce(
    (sum, { wakeupProbe }) => sum + (wakeupProbe?.timeoutSeconds ?? 0) * 1000,
    0,
  );

/**
 * The work that each transitional state calls for, found from the stored state alone. Every effect is safe
 * to repeat. A step gives its outcome as events, and throws when the outcome is not known.
 */
@Injectable()
export class Steps {
  constructor(
    private readonly agents: Agents,
    private readonly policies: IdlePolicies,
    private readonly losses: WorkerLosses,
    private readonly uploads: Uploads,
    private readonly limits: Limits,
    private readonly quotas: WakeQuotas,
    private readonly bindings: Bindings,
    private readonly stays: Stays,
  ) {}

  async run(actor: ActorRecord): Promise<ActorEvent[]> {
    switch (actor.state) {
      case ActorState.RESUMING:
        return this.start(actor);
      case ActorState.PAUSING:
        return this.pause(actor);
      case ActorState.SUSPENDING:
        return this.suspend(actor);
      case ActorState.REVERTING:
        await this.terminate(actor);
        return [create(pb.ActorRevertedSchema)];
      case ActorState.DELETING:
        await this.terminate(actor);
        await this.bindings.reclaimAll(actor);
        return [create(pb.ActorDeletedSchema)];
      default:
        throw new Error(`There is no work for an actor that is ${ActorState[actor.state]}.`);
    }
  }

  private async start(actor: ActorRecord): Promise<ActorEvent[]> {
    const [template, payer] = await Promise.all([
      this.policies.templateOf(actor),
      this.quotas.payerOf(actor),
    ]);
    const { port, wakeHook } = effectiveSettings(actor, template);
    const { refusal, crash } = await this.agents.call(actor, agent.start, {
      actor: identityOf(actor),
      epoch: actor.epoch,
      leaseId: actor.placement?.lease?.id,
      template: actor.template,
      idle: idlePolicyOf(actor, template, this.quotas.ceilingOf(payer)),
      payer: payer && identityOf(payer),
      beyondQuota: await this.quotas.isBeyondQuota(actor, payer),
      hasMounts: mountingsOf(actor, template).length > 0,
      keptConnections: keptConnectionsOf(actor)?.captureId,
      wakeHook: wakeHook ? { port, path: wakeHook } : undefined,
      limitMs: this.limits.stepMs + probeTimeMs(actor),
      ...startPlanOf(actor),
      ...(await this.stays.attach(actor)),
    });
    if (crash) return crashed(crash);
    return [
      refusal ? create(pb.ActorResumeAbortedSchema, { failure: refusal }) : create(pb.ActorResumedSchema),
    ];
  }

  private pause(actor: ActorRecord): Promise<ActorEvent[]> {
    return this.capture(actor, present(actor.template?.snapshotConfig).onPause, {
      refused: (failure) => create(pb.ActorPauseAbortedSchema, { failure }),
      saved: (capture) => create(pb.ActorPausedSchema, { capture }),
    });
  }

  /** The capture is recorded before the upload, so that it outlives a worker that restarts meanwhile. */
  private async suspend(actor: ActorRecord): Promise<ActorEvent[]> {
    if (!actor.capture) {
      return this.capture(actor, commitScopeOf(actor), {
        refused: (failure) => create(pb.ActorSuspendAbortedSchema, { failure }),
        saved: (capture) => create(pb.ActorCapturedSchema, { capture }),
      });
    }
    try {
      return await this.upload(actor, actor.capture);
    } catch (error) {
      const outcome = await this.afterFailedUpload(actor, error);
      if (outcome.length === 0) throw error;
      return outcome;
    }
  }

  private async afterFailedUpload(actor: ActorRecord, error: unknown): Promise<ActorEvent[]> {
    const { worker } = present(actor.capture);
    // One that left in good order is never declared lost, and need never return.
    if (!(await this.losses.hasAgent(worker)))
      return actors.giveUpUpload(actor, {
        why: `The worker "${worker}" is not running.`,
        workerIsGone: true,
      });
    const isOverdue = Date.now() - timestampMs(present(actor.operation?.startTime)) > this.limits.stepMs;
    // Only the worker's word that the store failed counts: a call that was lost may yet succeed.
    if (!isOverdue || !hasReason(error, 'UPLOAD_FAILED')) return [];
    return actors.giveUpUpload(actor, { why: error.message, workerIsGone: false });
  }

  private async capture(
    actor: ActorRecord,
    wanted: SnapshotContentScope,
    events: {
      refused(failure: pb.OperationFailure): ActorEvent;
      saved(capture: pb.LocalCapture): ActorEvent;
    },
  ): Promise<ActorEvent[]> {
    const { id, sleepCause } = present(actor.operation);
    const lastChance = actors.isLastChance(actor, this.limits.captureRetryMs);
    const { refusal, crash, scope, memoryFailure, diskExcess, bytes, keepsConnections, keepsOutbound } =
      await this.agents.call(actor, agent.capture, {
        actor: identityOf(actor),
        epoch: actor.epoch,
        captureId: id,
        scope: wanted,
        spareRequests: isAutomatic(sleepCause),
        lastChance,
        leavesWorker: sleepCause === pb.SleepCause.DRAIN || sleepCause === pb.SleepCause.WORKER_STOPPING,
        measure: actor.state === ActorState.PAUSING,
        storesMemory: actor.state !== ActorState.PAUSING,
        salvage: lastChance && hasDurableDirectory(actor) && !isGoldenActor(actor),
        limitMs: this.limits.stepMs,
      });
    if (crash) return crashed(crash);
    if (refusal) return [events.refused(refusal)];
    const { worker, nodeName } = present(actor.placement?.assignment);
    return [
      events.saved(
        create(pb.LocalCaptureSchema, {
          id,
          scope,
          worker: worker?.name,
          node: nodeName,
          memoryFailure,
          diskExcess,
          bytes,
          keepsConnections,
          keepsOutbound,
        }),
      ),
    ];
  }

  private async upload(actor: ActorRecord, capture: pb.LocalCapture): Promise<ActorEvent[]> {
    const { snapshot, crash } = await this.uploads.store(actor, capture, present(actor.operation).id);
    if (crash) return crashed(crash);
    const suspended = create(pb.ActorSuspendedSchema, { snapshot });
    const report = actors.crashAfterUpload(capture);
    return report ? [suspended, ...crashed(report)] : [suspended];
  }

  private async terminate(actor: ActorRecord): Promise<void> {
    if (!actor.placement && !actor.capture) return;
    try {
      await this.agents.call(actor, agent.terminate, { actor: identityOf(actor), epoch: actor.epoch });
    } catch (error) {
      // Only a sandbox must be known to be gone. A worker that returns drops unneeded captures by itself.
      if (actor.placement && !(await this.losses.hasLostLease(actor))) throw error;
    }
  }
}
