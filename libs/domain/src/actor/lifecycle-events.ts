import { create, type MessageShape } from '@bufbuild/protobuf';
import { type Timestamp, timestampMs } from '@bufbuild/protobuf/wkt';
import * as pb from '#protocol';
import { type ActorRecord, ActorState, SleepCause } from '#protocol';
import { present } from '../kind.js';
import { keptBy } from './kept-connections.js';
import { takesMemoryFromGolden } from './start-plan.js';

// What the events of an actor's sleeping and waking do to its record.

export const lifecycleEventSchemas = [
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
  pb.ActorCheckpointStartedSchema,
  pb.ActorCheckpointedSchema,
  pb.ActorCheckpointAbortedSchema,
  pb.ActorRestartRequestedSchema,
  pb.ActorRevertStartedSchema,
  pb.ActorRevertedSchema,
  pb.ActorCrashedSchema,
  pb.ActorDeleteStartedSchema,
] as const;

type LifecycleEvent = MessageShape<(typeof lifecycleEventSchemas)[number]>;

const crashMessageLimit = 4096;
/** A crash after a run this long is a new misfortune, and not one more of a series. */
const healthyRunMs = 10 * 60_000;
const offWorker = { placement: undefined, keptAwake: false, failedCaptures: undefined };

/** Whether a suspend is Torpor's own housekeeping, which nobody waits for. */
export const isAutomatic = (cause: SleepCause | undefined): boolean =>
  cause === SleepCause.IDLE || cause === SleepCause.EVICTION || cause === SleepCause.SELF;

/** Whether a suspend is asked for again until it succeeds, or the actor has had its last chance. */
export const isInsistent = (cause: SleepCause | undefined): boolean =>
  isAutomatic(cause) || cause === SleepCause.MAX_AWAKE;

export function afterLifecycleEvent(actor: ActorRecord, event: LifecycleEvent, time: Timestamp): ActorRecord {
  const after = { ...evolve(actor, event, time), keptConnections: keptConnectionsAfter(actor, event) };
  return after.state === actor.state ? after : { ...after, stateTime: time, checkpointId: '' };
}

function evolve(actor: ActorRecord, event: LifecycleEvent, time: Timestamp): ActorRecord {
  switch (event.$typeName) {
    case 'torpor.v1.ActorResumeStarted':
      return {
        ...started(actor, ActorState.RESUMING, event, time),
        placement: event.placement,
        epoch: present(event.placement).epoch,
        lastWorker: present(event.placement?.assignment?.worker).name,
        lastCpu: event.placement?.lease?.cpuProfile ?? '',
        keptAwake: event.cause === pb.WakeCause.COMMAND,
        templateSettings: event.templateSettings,
      };
    case 'torpor.v1.ActorResumed':
      return { ...ended(actor, ActorState.RUNNING), capture: undefined, bootsAfresh: false };
    case 'torpor.v1.ActorResumeAborted':
      return {
        ...ended(actor, actor.capture ? ActorState.PAUSED : ActorState.SUSPENDED, event.failure),
        ...offWorker,
        unfitCpus:
          event.failure?.reason === 'INCOMPATIBLE_CPU'
            ? [...new Set([...actor.unfitCpus, actor.lastCpu])]
            : actor.unfitCpus,
      };
    case 'torpor.v1.ActorKeptAwake':
      return { ...actor, keptAwake: true };

    case 'torpor.v1.ActorSuspendStarted':
      return started(actor, ActorState.SUSPENDING, event, time, event.cause);
    case 'torpor.v1.ActorCaptured':
      return { ...actor, ...offWorker, capture: event.capture };
    case 'torpor.v1.ActorSuspended':
      return { ...stored(ended(actor, ActorState.SUSPENDED), event, time), ...offWorker, capture: undefined };
    case 'torpor.v1.ActorPauseStarted':
      return started(actor, ActorState.PAUSING, event, time);
    case 'torpor.v1.ActorPaused':
      return { ...ended(actor, ActorState.PAUSED), ...offWorker, capture: event.capture };
    case 'torpor.v1.ActorSuspendAborted':
    case 'torpor.v1.ActorPauseAborted':
      return {
        ...ended(actor, actor.placement ? ActorState.RUNNING : ActorState.PAUSED, event.failure),
        bootsAfresh: false,
        failedCaptures: failedCapturesAfter(actor, event.failure, time),
      };

    case 'torpor.v1.ActorCheckpointStarted':
      return { ...actor, checkpointId: event.snapshotId };
    case 'torpor.v1.ActorCheckpointed':
      return { ...stored(checkpointEnded(actor), event, time), failedCaptures: undefined };
    case 'torpor.v1.ActorCheckpointAborted':
      return checkpointEnded(actor, event.failure);

    case 'torpor.v1.ActorRestartRequested':
      return { ...actor, bootsAfresh: true };
    case 'torpor.v1.ActorRevertStarted':
      return {
        ...started(actor, ActorState.REVERTING, event, time),
        recoveries: event.automatic ? actor.recoveries + 1 : 0,
      };
    case 'torpor.v1.ActorReverted':
      return {
        ...ended(actor, ActorState.SUSPENDED),
        ...offWorker,
        capture: undefined,
        crash: undefined,
        crashReason: '',
      };
    case 'torpor.v1.ActorCrashed':
      return crashed(actor, present(event.crash), time);
    case 'torpor.v1.ActorDeleteStarted':
      return started(actor, ActorState.DELETING, event, time);
  }
}

function keptConnectionsAfter(actor: ActorRecord, event: LifecycleEvent): pb.KeptConnections | undefined {
  const kept = actor.keptConnections;
  switch (event.$typeName) {
    case 'torpor.v1.ActorCaptured':
    case 'torpor.v1.ActorPaused':
      return keptBy(actor, event.capture);
    case 'torpor.v1.ActorSuspended':
      return kept && { ...kept, savedAs: present(event.snapshot).id };
    case 'torpor.v1.ActorResumed':
    case 'torpor.v1.ActorRevertStarted':
    case 'torpor.v1.ActorCrashed':
    case 'torpor.v1.ActorDeleteStarted':
      return undefined;
    default:
      return kept;
  }
}

function started(
  actor: ActorRecord,
  state: ActorState,
  { operationId }: { operationId: string },
  startTime: Timestamp,
  sleepCause?: SleepCause,
): ActorRecord {
  return {
    ...actor,
    state,
    operation: create(pb.OperationSchema, { id: operationId, startTime, sleepCause }),
  };
}

function ended(actor: ActorRecord, state: ActorState, failure?: pb.OperationFailure): ActorRecord {
  const { operation } = actor;
  const outcome =
    operation &&
    create(pb.OutcomeSchema, { operationId: operation.id, sleepCause: operation.sleepCause, failure });
  return { ...actor, state, operation: undefined, outcome: outcome ?? actor.outcome };
}

const checkpointEnded = (actor: ActorRecord, failure?: pb.OperationFailure): ActorRecord => ({
  ...actor,
  checkpointId: '',
  outcome: create(pb.OutcomeSchema, { operationId: actor.checkpointId, failure }),
});

const stored = (
  actor: ActorRecord,
  { snapshot }: { snapshot?: pb.StoredSnapshot },
  snapshotTime: Timestamp,
): ActorRecord => ({
  ...actor,
  snapshot,
  snapshotTime,
  golden: takesMemoryFromGolden(actor) ? actor.golden : undefined,
  recoveries: 0,
  unfitCpus: [],
});

function failedCapturesAfter(
  { operation, failedCaptures }: ActorRecord,
  failure: pb.OperationFailure | undefined,
  time: Timestamp,
): pb.FailedCaptures | undefined {
  if (!isInsistent(operation?.sleepCause) || failure?.reason !== 'CAPTURE_FAILED') return failedCaptures;
  const { count = 0, since = time } = failedCaptures ?? {};
  return create(pb.FailedCapturesSchema, { count: count + 1, since });
}

function crashed(actor: ActorRecord, report: pb.CrashReport, time: Timestamp): ActorRecord {
  const ranForMs =
    actor.state === ActorState.RUNNING ? timestampMs(time) - timestampMs(actor.stateTime ?? time) : 0;
  return {
    ...actor,
    ...offWorker,
    state: ActorState.CRASHED,
    operation: undefined,
    bootsAfresh: false,
    recoveries: ranForMs >= healthyRunMs ? 0 : actor.recoveries,
    crashReason: report.reason,
    crash: create(pb.ActorCrashSchema, { message: crashMessage(report), crashTime: time }),
  };
}

function crashMessage({ message, lastOutput }: pb.CrashReport): string {
  const head = [...(lastOutput ? `${message} Its last output:\n` : message)].slice(0, crashMessageLimit);
  const output = [...lastOutput];
  return [...head, ...output.slice(Math.max(0, head.length + output.length - crashMessageLimit))].join('');
}
