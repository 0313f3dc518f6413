import { create, type MessageShape } from '@bufbuild/protobuf';
import type { Timestamp } from '@bufbuild/protobuf/wkt';
import * as pb from '#protocol';
import { type ActorRecord, ActorState } from '#protocol';
import { blobHold } from '../image/blob-keys.js';
import { type Kind, present, unexpectedEvent } from '../kind.js';
import { imagesOf } from '../template/template-kind.js';
import { egressPolicyAfter } from './egress.js';
import { currentSnapshot, takesMemoryFromGolden } from './start-plan.js';

const eventSchemas = [
  pb.ActorReservedSchema,
  pb.ActorCreatedSchema,
  pb.ActorCreationUndoneSchema,
  pb.ActorSelectorChangedSchema,
  pb.ActorTemplateChangedSchema,
  pb.ActorSettingsAppliedSchema,
  pb.ActorSettingsRemovedSchema,
  pb.ActorEgressPolicySetSchema,
  pb.ActorEgressPolicyRemovedSchema,
  pb.ActorGoldenPinnedSchema,
  pb.ActorResumeStartedSchema,
  pb.ActorResumedSchema,
  pb.ActorResumeAbortedSchema,
  pb.ActorKeptAwakeSchema,
  pb.ActorSuspendStartedSchema,
  pb.ActorCapturedSchema,
  pb.ActorSuspendedSchema,
  pb.ActorSuspendAbortedSchema,
  pb.ActorPauseStartedSchema,
  pb.ActorPausedSchema,
  pb.ActorPauseAbortedSchema,
  pb.ActorRevertStartedSchema,
  pb.ActorRevertedSchema,
  pb.ActorCrashedSchema,
  pb.ActorDeleteStartedSchema,
  pb.ActorDeletedSchema,
] as const;

export type ActorEvent = MessageShape<(typeof eventSchemas)[number]>;

const crashMessageLimit = 4096;
const offWorker = { placement: undefined, keptAwake: false };

export const actorKind: Kind<ActorRecord, ActorEvent> = {
  name: 'actor',
  stateSchema: pb.ActorRecordSchema,
  eventSchemas,

  begin(event) {
    if (event.$typeName !== 'torpor.v1.ActorReserved') throw unexpectedEvent(event);
    const { metadata, workerSelector, sourceTag } = present(event.actor);
    return create(pb.ActorRecordSchema, {
      metadata,
      workerSelector,
      sourceTag,
      template: event.template,
      templateSettings: event.templateSettings,
      snapshot: event.snapshot,
      golden: event.golden,
      state: ActorState.SUSPENDED,
      pending: true,
    });
  },

  evolve(actor, event, time) {
    switch (event.$typeName) {
      case 'torpor.v1.ActorReserved':
        throw unexpectedEvent(event);
      case 'torpor.v1.ActorCreated':
        return { ...actor, pending: false };
      case 'torpor.v1.ActorSelectorChanged':
        return { ...actor, workerSelector: event.workerSelector };
      case 'torpor.v1.ActorTemplateChanged':
        return {
          ...actor,
          template: event.template,
          templateSettings: event.templateSettings,
          snapshot: currentSnapshot(actor),
          golden: undefined,
        };
      case 'torpor.v1.ActorSettingsApplied':
        return { ...actor, settings: event.settings };
      case 'torpor.v1.ActorSettingsRemoved':
        return { ...actor, settings: undefined };
      case 'torpor.v1.ActorEgressPolicySet':
        return { ...actor, egressPolicy: egressPolicyAfter(actor, event, time) };
      case 'torpor.v1.ActorEgressPolicyRemoved':
        return { ...actor, egressPolicy: undefined };
      case 'torpor.v1.ActorGoldenPinned':
        return { ...actor, golden: event.golden };

      case 'torpor.v1.ActorResumeStarted':
        return {
          ...started(actor, ActorState.RESUMING, event, time),
          placement: event.placement,
          epoch: present(event.placement).epoch,
          lastWorker: present(event.placement?.assignment?.worker).name,
          keptAwake: event.cause === pb.WakeCause.COMMAND,
          templateSettings: event.templateSettings,
        };
      case 'torpor.v1.ActorResumed':
        return { ...ended(actor, ActorState.RUNNING), capture: undefined };
      case 'torpor.v1.ActorResumeAborted':
        return {
          ...ended(actor, actor.capture ? ActorState.PAUSED : ActorState.SUSPENDED, event.failure),
          ...offWorker,
        };
      case 'torpor.v1.ActorKeptAwake':
        return { ...actor, keptAwake: true };

      case 'torpor.v1.ActorSuspendStarted':
        return started(actor, ActorState.SUSPENDING, event, time, event.cause);
      case 'torpor.v1.ActorCaptured':
        return { ...actor, ...offWorker, capture: event.capture };
      case 'torpor.v1.ActorSuspended':
        return {
          ...ended(actor, ActorState.SUSPENDED),
          ...offWorker,
          snapshot: event.snapshot,
          golden: takesMemoryFromGolden(actor) ? actor.golden : undefined,
          capture: undefined,
        };
      case 'torpor.v1.ActorPauseStarted':
        return started(actor, ActorState.PAUSING, event, time);
      case 'torpor.v1.ActorPaused':
        return { ...ended(actor, ActorState.PAUSED), ...offWorker, capture: event.capture };
      case 'torpor.v1.ActorSuspendAborted':
      case 'torpor.v1.ActorPauseAborted':
        return ended(actor, actor.placement ? ActorState.RUNNING : ActorState.PAUSED, event.failure);

      case 'torpor.v1.ActorRevertStarted':
        return started(actor, ActorState.REVERTING, event, time);
      case 'torpor.v1.ActorReverted':
        return {
          ...ended(actor, ActorState.SUSPENDED),
          ...offWorker,
          capture: undefined,
          crash: undefined,
          crashReason: '',
        };
      case 'torpor.v1.ActorCrashed':
        return {
          ...actor,
          ...offWorker,
          state: ActorState.CRASHED,
          operation: undefined,
          crashReason: present(event.crash).reason,
          crash: create(pb.ActorCrashSchema, {
            message: crashMessage(present(event.crash)),
            crashTime: time,
          }),
        };

      case 'torpor.v1.ActorDeleteStarted':
        return started(actor, ActorState.DELETING, event, time);
      case 'torpor.v1.ActorCreationUndone':
      case 'torpor.v1.ActorDeleted':
        return undefined;
    }
  },

  holds({ state, operation, snapshot, golden, template }) {
    // The intent names its snapshot before the upload, so that a sweep spares the pieces as they arrive.
    const upload = state === ActorState.SUSPENDING ? [pb.snapshotPrefix(present(operation).id)] : [];
    return [
      ...(snapshot?.objects ?? []),
      ...(golden?.objects ?? []),
      ...upload,
      ...imagesOf(present(template)).map(blobHold),
    ];
  },
};

function started(
  actor: ActorRecord,
  state: ActorState,
  { operationId }: { operationId: string },
  startTime: Timestamp,
  sleepCause?: pb.SleepCause,
): ActorRecord {
  return {
    ...actor,
    state,
    operation: create(pb.OperationSchema, { id: operationId, startTime, sleepCause }),
  };
}

function ended(actor: ActorRecord, state: ActorState, failure?: pb.OperationFailure): ActorRecord {
  const outcome = actor.operation && create(pb.OutcomeSchema, { operationId: actor.operation.id, failure });
  return { ...actor, state, operation: undefined, outcome: outcome ?? actor.outcome };
}

function crashMessage({ message, lastOutput }: pb.CrashReport): string {
  const head = [...(lastOutput ? `${message} Its last output:\n` : message)].slice(0, crashMessageLimit);
  const output = [...lastOutput];
  return [...head, ...output.slice(Math.max(0, head.length + output.length - crashMessageLimit))].join('');
}
