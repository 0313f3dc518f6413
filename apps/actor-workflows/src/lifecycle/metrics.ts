import { type ActorEvent, actorAttributes, currentSnapshot, hasEvent, type MetricAttributes } from '#domain';
import { errorTypeOf } from '#errors';
import { type ActorRecord, ActorState, SnapshotContentScope } from '#protocol';
import { meter } from '#telemetry';

export type OperationName = 'create' | 'resume' | 'suspend' | 'pause' | 'revert' | 'delete';

/** The work names the actor once it knows it. An operation that names none changed nothing, and is not recorded. */
export type Measurement = { actor?: ActorRecord };

const durations = meter.createHistogram('ate.actor.lifecycle.operation.duration', {
  description: 'How long lifecycle operations take.',
  unit: 's',
  advice: {
    explicitBucketBoundaries: [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10, 30],
  },
});

const crashes = meter.createCounter('ate.actor.crashes', {
  description: 'Entries into CRASHED.',
  unit: '{crash}',
});

const operationsByState: Partial<Record<ActorState, OperationName>> = {
  [ActorState.RESUMING]: 'resume',
  [ActorState.SUSPENDING]: 'suspend',
  [ActorState.PAUSING]: 'pause',
};

export async function measured<Result>(
  name: OperationName,
  work: (measurement: Measurement) => Promise<Result>,
): Promise<Result> {
  const start = performance.now();
  const measurement: Measurement = {};
  const record = (extra: MetricAttributes): void => {
    const { actor } = measurement;
    const about = actor && { ...actorAttributes(actor), ...snapshotAttributes(name, actor) };
    durations.record((performance.now() - start) / 1000, {
      'ate.actor.operation.name': name,
      ...about,
      ...extra,
    });
  };
  try {
    const result = await work(measurement);
    if (measurement.actor) record({});
    return result;
  } catch (error) {
    record({ 'error.type': errorTypeOf(error) });
    throw error;
  }
}

/** Call it with what was appended, so that a crash counts once however many report it. */
export function countCrash(before: ActorRecord, events: ActorEvent[]): void {
  if (!hasEvent(events, 'ActorCrashed')) return;
  crashes.add(1, {
    'ate.actor.operation.name': operationsByState[before.state] ?? 'unknown',
    ...actorAttributes(before),
  });
}

function snapshotAttributes(name: OperationName, actor: ActorRecord): MetricAttributes {
  const config = actor.template?.snapshotConfig;
  const source = actor.capture ?? currentSnapshot(actor);
  const scopes: Partial<Record<OperationName, SnapshotContentScope>> = {
    resume: source?.scope,
    suspend: config?.onCommit,
    pause: config?.onPause,
  };
  const scope = scopes[name];
  const kind = actor.capture ? 'local' : actor.snapshot ? 'latest' : source ? 'golden' : 'boot';
  return {
    ...(name === 'resume' && { 'ate.snapshot.kind': kind }),
    ...(scope && { 'ate.snapshot.scope': SnapshotContentScope[scope].toLowerCase() }),
  };
}
