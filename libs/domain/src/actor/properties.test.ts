import { create } from '@bufbuild/protobuf';
import { TimestampSchema } from '@bufbuild/protobuf/wkt';
import fc from 'fast-check';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import { type ActorRecord, ActorState, SleepCause, WakeCause, WorkerLossCause } from '#protocol';
import { given } from '#test-harness';
import { type ActorEvent, actorKind, actors, actorView, explain, fold, idlePolicyOf } from '../index.js';

// Random commands, reports and outcomes, late ones included, and what must hold after each.

const { FULL } = pb.SnapshotContentScope;
const { SUSPENDED, RESUMING, RUNNING, SUSPENDING, PAUSING, PAUSED, REVERTING, CRASHED, DELETING } =
  ActorState;
const failure = create(pb.OperationFailureSchema, { code: 'UNAVAILABLE', reason: 'CAPTURE_FAILED' });
const crash = create(pb.CrashReportSchema, { reason: 'SANDBOX_DIED' });
const snapshotOf = (id: string) => ({
  id,
  scope: FULL,
  templateUid: 't',
  objects: [`snapshots/${id}/manifest`],
});

const templateOf = (uid: string) => ({
  metadata: { uid },
  snapshotConfig: { onPause: FULL, onCommit: FULL },
});
const wanted = { cause: pb.PointCause.CHECKPOINT, principal: 'ann' };

/** What the workflows could report for the actor as it is now. */
function outcomesOf(actor: ActorRecord): ActorEvent[] {
  const id = `${actor.operation?.id}`;
  const capture = { id, scope: FULL, worker: 'w' };
  const crashed = create(pb.ActorCrashedSchema, { crash });
  const saved = actor.capture
    ? create(pb.ActorSuspendedSchema, { snapshot: snapshotOf(id) })
    : create(pb.ActorCapturedSchema, { capture });
  const outcomes: Partial<Record<ActorState, ActorEvent[]>> = {
    [RESUMING]: [create(pb.ActorResumedSchema), create(pb.ActorResumeAbortedSchema, { failure }), crashed],
    [SUSPENDING]: [saved, create(pb.ActorSuspendAbortedSchema, { failure }), crashed],
    [PAUSING]: [
      create(pb.ActorPausedSchema, { capture }),
      create(pb.ActorPauseAbortedSchema, { failure }),
      crashed,
    ],
    [REVERTING]: [create(pb.ActorRevertedSchema)],
    [DELETING]: [create(pb.ActorDeletedSchema)],
  };
  return outcomes[actor.state] ?? [];
}

/** `seen` is the actor as the sender knew it, which may be long ago. */
type Context = { seen: ActorRecord; operationId: string; choice: number; points: pb.UnfiledPoint[] };
const pick = <Value>(values: Value[], choice: number) => values[choice % values.length] as Value;

const moves = {
  resume: (actor, { seen, operationId, choice }) => {
    const epoch = seen.epoch + 1;
    const where = { epoch, assignment: { worker: { name: 'w' } }, lease: { id: `lease-${epoch}` } };
    const cause = pick([WakeCause.COMMAND, WakeCause.REQUEST], choice);
    return actors.resume(actor, { operationId, cause, placement: create(pb.PlacementSchema, where) });
  },
  suspend: actors.suspend,
  pause: actors.pause,
  revert: actors.revert,
  recover: actors.recover,
  restart: actors.restart,
  hold: (actor, { choice }) => (choice % 3 ? actors.release(actor) : actors.hold(actor, 'why')),
  delete: (actor, { operationId, choice }) =>
    choice < 3 ? actors.deleteActor(actor, { operationId, anyState: choice > 0 }) : [],
  sleep: (actor, { seen, operationId, choice }) => {
    const cause = pick([SleepCause.IDLE, SleepCause.WORKER_STOPPING, SleepCause.DRAIN], choice);
    return actors.sleep(actor, {
      operationId,
      cause,
      epoch: seen.epoch,
      policy: idlePolicyOf(actor, undefined),
    });
  },
  checkpoint: (actor, { seen, operationId }) =>
    actors.startCheckpoint(actor, { epoch: seen.epoch, snapshotId: operationId }),
  checkpointed: (actor, { seen: { checkpointId }, choice }) =>
    checkpointId
      ? actors.concludeCheckpoint(
          actor,
          checkpointId,
          [create(pb.ActorCheckpointedSchema, { snapshot: snapshotOf(checkpointId) })],
          { principal: 'ann', wanted: choice % 2 ? wanted : undefined },
        )
      : [],
  keep: (actor, { seen }) => (actors.isSavedSince(actor, seen) ? actors.keepPoint(actor, wanted) : []),
  file: (actor, { seen }) => actors.filePoint(actor, seen.timeline?.unfiled[0]?.point?.id ?? ''),
  keepSnapshots: (actor, { choice }) =>
    actors.applySettings(actor, create(pb.ActorSettingsSchema, { keepSnapshots: choice % 2 })),
  upgrade: (actor, { operationId }) =>
    actors.upgrade(
      actor,
      create(pb.ActorUpgradeStartedSchema, { change: { template: templateOf(operationId) } }),
      { operationId },
    ),
  rewind: (actor, { operationId, choice, points }) => {
    if (points.length === 0) return [];
    const { point, content } = pick(points, choice);
    const target = create(pb.PointRecordSchema, { point, content });
    return actors.rewind(actor, { operationId, target, principal: 'ann', note: '', requestId: operationId });
  },
  crash: (actor, { seen }) => actors.crash(actor, { epoch: seen.epoch, crash }),
  loss: (actor, { seen, choice }) => {
    const cause = pick([WorkerLossCause.SILENT, WorkerLossCause.RESTARTED, WorkerLossCause.DELETED], choice);
    return actors.loseWorker(
      actor,
      'w',
      create(pb.WorkerLostSchema, { leaseId: `lease-${seen.epoch}`, cause }),
    );
  },
  outcome: (actor, { seen, choice }) =>
    actors.withTimeline(
      actor,
      seen.operation ? actors.conclude(actor, seen, [pick(outcomesOf(seen), choice < 20 ? 0 : choice)]) : [],
      { principal: 'ann', targetIsKept: choice % 5 > 0 },
    ),
} satisfies Record<string, (actor: ActorRecord, context: Context) => ActorEvent[]>;

type Step = { before: ActorRecord; events: string[]; after: ActorRecord; points: pb.UnfiledPoint[] };

const scripts = fc.array(
  fc.record({
    move: fc.constantFrom(
      ...Object.values(moves),
      ...Array(8).fill(moves.outcome),
      moves.file,
      moves.rewind,
      moves.resume,
      moves.resume,
    ),
    lag: fc.constantFrom(0, 0, 0, 0, 1, 2, 5),
    choice: fc.nat(29),
  }),
  { minLength: 40, maxLength: 120 },
);

function play(script: { move: (typeof moves)['outcome']; lag: number; choice: number }[]): Step[] {
  const reserved = create(pb.ActorReservedSchema, {
    actor: { metadata: { atespace: 'team', name: 'bot', uid: 'u' } },
    template: templateOf('t'),
  });
  const states = [given<ActorRecord, ActorEvent>(actorKind, reserved, create(pb.ActorCreatedSchema))];
  const steps: Step[] = [];
  /** Every point that it has had, at the index of its id less one. */
  const points: pb.UnfiledPoint[] = [];
  for (const [index, { move, lag, choice }] of script.entries()) {
    const before = states.at(-1) as ActorRecord;
    let events: ActorEvent[] = [];
    try {
      events = move(before, {
        seen: states.at(-1 - lag) ?? before,
        operationId: `op-${index}`,
        choice,
        points,
      });
    } catch (error) {
      if (!(error instanceof TorporError)) throw error;
    }
    if (events.length === 0) continue;
    const after = fold(actorKind, before, events, create(TimestampSchema, { seconds: BigInt(index) }));
    if (!after) break;
    states.push(after);
    points.push(...(after.timeline?.unfiled ?? []).filter(({ point }) => Number(point?.id) > points.length));
    steps.push({
      before,
      events: events.map(({ $typeName }) => $typeName.replace('torpor.v1.Actor', '')),
      after,
      points,
    });
  }
  return steps;
}

const parameters = { seed: 1, numRuns: 400 };
const always = (check: (step: Step) => void) =>
  fc.assert(
    fc.property(scripts, (script) => play(script).forEach(check)),
    parameters,
  );
const isIn = ({ state }: ActorRecord, ...states: ActorState[]) => states.includes(state);

it('reaches every state, and ends rewinds both ways, with and without a suspend', () => {
  const steps = fc.sample(scripts, parameters).flatMap(play);
  expect(new Set(steps.map(({ after }) => after.state)).size).toBe(9);
  const endings = steps.map(({ before, events }) => `${ActorState[before.state]} ${events.at(-1)}`);
  expect([...new Set(endings)].filter((ending) => / (Rewound|RewindAborted)/.test(ending)).sort()).toEqual([
    'REVERTING RewindAborted',
    'REVERTING Rewound',
    'SUSPENDING RewindAborted',
    'SUSPENDING Rewound',
  ]);
});

it('has an operation exactly while it is between states, and a placement or capture where its state says so', () =>
  always(({ after }) => {
    expect(Boolean(after.operation)).toBe(!isIn(after, SUSPENDED, RUNNING, PAUSED, CRASHED));
    if (isIn(after, RESUMING, RUNNING, PAUSING)) expect(after.placement?.epoch).toBe(after.epoch);
    if (isIn(after, SUSPENDED, PAUSED, CRASHED)) expect(after.placement).toBeUndefined();
    if (isIn(after, SUSPENDED, RUNNING, PAUSED)) expect(Boolean(after.capture)).toBe(after.state === PAUSED);
    if (after.checkpointId) expect(after.state).toBe(RUNNING);
    expect([actorView(after).status?.state, explain(after, {}).reason]).toEqual([
      after.state,
      expect.stringMatching(/./),
    ]);
  }));

it('is placed only under the next epoch, when the last has ended and nobody holds it', () =>
  always(({ before, events, after }) => {
    const placed = events.includes('ResumeStarted');
    expect(after.epoch).toBe(before.epoch + Number(placed));
    if (placed) expect([before.placement, before.hold]).toEqual([undefined, undefined]);
  }));

it('leaves CRASHED only by a revert, a rewind or a delete, and DELETING not at all', () =>
  always(({ before, after }) => {
    if (before.state === CRASHED) expect([CRASHED, REVERTING, DELETING]).toContain(after.state);
    if (before.state === DELETING) expect(after.state).toBe(DELETING);
  }));

it('changes its snapshot only for one whose upload or rewind it had announced, and keeps that in the store', () =>
  always(({ before, events, after }) => {
    const id = after.snapshot?.id;
    const announced = `snapshots/${id}/${events.includes('Rewound') ? 'manifest' : ''}`;
    if (id && id !== before.snapshot?.id) expect(actorKind.holds?.(before)).toContain(announced);
    if (id) expect(actorKind.holds?.(after)).toContain(`snapshots/${id}/manifest`);
  }));

it('gives up work that is in no snapshot only with an event that says so', () =>
  always(({ before, events, after }) => {
    // What a crashed actor had on a worker was given up with its crash.
    const hasUnsavedWork = (actor: ActorRecord) =>
      !actor.crash && Boolean(actor.capture ?? (actor.state !== RESUMING && actor.placement));
    if (hasUnsavedWork(before) && !hasUnsavedWork(after))
      expect(events.filter((event) => ['Suspended', 'Reverted', 'Crashed'].includes(event))).toHaveLength(1);
  }));

it('numbers its points without a gap, and holds the data of each until that is filed', () =>
  always(({ before, events, after, points }) => {
    const [was, is] = [before, after].map(({ timeline }) => timeline?.unfiled ?? []) as [
      pb.UnfiledPoint[],
      pb.UnfiledPoint[],
    ];
    const kept = events.filter((event) => event === 'PointKept').length;
    expect(after.timeline?.count ?? 0).toBe((before.timeline?.count ?? 0) + kept);
    expect(is).toHaveLength(was.length + kept - Number(events.includes('PointFiled')));
    for (const unfiled of is) {
      expect(points[Number(unfiled.point?.id) - 1]).toBe(unfiled);
      expect(actorKind.holds?.(after)).toEqual(
        expect.arrayContaining(unfiled.content?.snapshot?.objects ?? []),
      );
    }
  }));

it('is at its point after a rewind, and the point that undoes that has the state which it left', () =>
  always(({ before, events, after, points }) => {
    if (!events.includes('Rewound')) return;
    const stateOf = (saved?: ActorRecord | pb.PointContent) => [
      saved?.snapshot?.id,
      saved?.template?.metadata?.uid,
    ];
    const stateAt = (id?: string) => stateOf(points[Number(id) - 1]?.content);
    const left = events.includes('Suspended') ? before.operation?.id : before.snapshot?.id;
    expect([after.state, after.crash, after.capture]).toEqual([SUSPENDED, undefined, undefined]);
    expect(stateOf(after)).toEqual(stateAt(before.operation?.rewind?.point?.id));
    expect(stateAt(after.timeline?.lastRewind?.undoPoint)).toEqual([left, before.template?.metadata?.uid]);
  }));

it('keeps its template and its crash when a rewind is given up', () =>
  always(({ before, events, after }) => {
    if (!events.includes('RewindAborted')) return;
    expect([after.template, after.crash]).toEqual([before.template, before.crash]);
    expect(after.state).toBe(before.crash ? CRASHED : SUSPENDED);
  }));
