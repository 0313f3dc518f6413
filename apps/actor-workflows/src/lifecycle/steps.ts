import { create } from '@bufbuild/protobuf';
import { timestampMs } from '@bufbuild/protobuf/wkt';
import { Injectable } from '@nestjs/common';
import {
  type ActorEvent,
  currentSnapshot,
  effectiveSettings,
  identityOf,
  idlePolicyOf,
  isGoldenActor,
  present,
  recordFailure,
  snapshotUri,
  startPlanOf,
} from '#domain';
import { messageOf } from '#errors';
import * as pb from '#protocol';
import { type ActorRecord, ActorState, SleepCause, SnapshotContentScope } from '#protocol';
import { Agents } from './agents.js';
import { IdlePolicies } from './idle-policies.js';
import { WorkerLosses } from './worker-losses.js';

const agent = pb.AgentService.method;

/** How long a suspend waits for the store before the actor is left paused instead. */
const uploadLimitMs = 15 * 60_000;

const crashed = (crash: pb.CrashReport): ActorEvent[] => [create(pb.ActorCrashedSchema, { crash })];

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
        return [create(pb.ActorDeletedSchema)];
      default:
        throw new Error(`There is no work for an actor that is ${ActorState[actor.state]}.`);
    }
  }

  private async start(actor: ActorRecord): Promise<ActorEvent[]> {
    const template = await this.policies.templateOf(actor);
    const { port, wakeHook } = effectiveSettings(actor, template);
    const { refusal, crash } = await this.agents.call(actor, agent.start, {
      actor: identityOf(actor),
      epoch: actor.epoch,
      leaseId: actor.placement?.lease?.id,
      template: actor.template,
      idle: idlePolicyOf(actor, template),
      wakeHook: wakeHook ? { port, path: wakeHook } : undefined,
      ...startPlanOf(actor),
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
      return this.capture(actor, present(actor.template?.snapshotConfig).onCommit, {
        refused: (failure) => create(pb.ActorSuspendAbortedSchema, { failure }),
        saved: (capture) => create(pb.ActorCapturedSchema, { capture }),
      });
    }
    try {
      return await this.upload(actor, actor.capture);
    } catch (error) {
      if (Date.now() - timestampMs(present(actor.operation?.startTime)) < uploadLimitMs) throw error;
      const message = `The snapshot could not be stored, so the actor is paused on its worker: ${messageOf(error)}`;
      const failure = recordFailure({ code: 'UNAVAILABLE', reason: 'UPLOAD_FAILED', message });
      return [create(pb.ActorSuspendAbortedSchema, { failure })];
    }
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
    const hasDurableDirectory = actor.template?.volumes.some(({ durableDir }) => durableDir);
    const { refusal, crash, scope } = await this.agents.call(actor, agent.capture, {
      actor: identityOf(actor),
      epoch: actor.epoch,
      captureId: id,
      scope: wanted,
      spareRequests: sleepCause === SleepCause.IDLE || sleepCause === SleepCause.EVICTION,
      lastChance: sleepCause === SleepCause.WORKER_STOPPING && hasDurableDirectory && !isGoldenActor(actor),
    });
    if (crash) return crashed(crash);
    if (refusal) return [events.refused(refusal)];
    const { worker, nodeName } = present(actor.placement?.assignment);
    return [events.saved(create(pb.LocalCaptureSchema, { id, scope, worker: worker?.name, node: nodeName }))];
  }

  private async upload(actor: ActorRecord, capture: pb.LocalCapture): Promise<ActorEvent[]> {
    const { id } = present(actor.operation);
    const { metadata, snapshotConfig } = present(actor.template);
    const scope =
      capture.scope === SnapshotContentScope.FULL ? present(snapshotConfig).onCommit : capture.scope;
    const request = {
      captureId: capture.id,
      snapshotId: id,
      parentId: currentSnapshot(actor)?.id,
      scope,
      storageLocation: snapshotConfig?.storageLocation,
    };
    const { crash, objects, bytes, writtenBytes, store } = await this.agents.call(
      actor,
      agent.upload,
      request,
    );
    if (crash) return crashed(crash);
    const snapshot = {
      id,
      scope,
      templateUid: metadata?.uid,
      uri: snapshotUri(actor, id),
      objects,
      bytes,
      writtenBytes,
      store,
    };
    return [create(pb.ActorSuspendedSchema, { snapshot })];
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
