import { create } from '@bufbuild/protobuf';
import { TimestampSchema } from '@bufbuild/protobuf/wkt';
import * as pb from '#protocol';
import { SleepCause, SnapshotContentScope, WakeCause, WorkerLossCause } from '#protocol';
import { given, outcomeOf } from '#test-harness';
import {
  type ActorEvent,
  actorKind,
  actors,
  actorView,
  effectiveSettings,
  fold,
  idlePolicyOf,
  parseDuration,
  startPlanOf,
} from '../index.js';

const { FULL, DATA } = SnapshotContentScope;
const operationId = 'op';
const placementAt = (epoch: number) =>
  create(pb.PlacementSchema, { epoch, assignment: { worker: { name: 'w' } }, lease: { id: 'lease' } });

const reserved = (onPause = FULL, onCommit = FULL, volumes = [{ name: 'data', durableDir: {} }]) =>
  create(pb.ActorReservedSchema, {
    actor: { metadata: { atespace: 'team', name: 'bot', uid: 'u1' } },
    template: {
      metadata: { atespace: 'team', name: 't', uid: 't1' },
      volumes,
      snapshotConfig: { onPause, onCommit },
    },
  });
const created = create(pb.ActorCreatedSchema);
const resumeStarted = (cause: WakeCause) =>
  create(pb.ActorResumeStartedSchema, { operationId: 'r', placement: placementAt(1), cause });
const awake = (cause = WakeCause.COMMAND, first = reserved()) => [
  first,
  created,
  resumeStarted(cause),
  create(pb.ActorResumedSchema),
];
const suspendStarted = (cause: SleepCause) =>
  create(pb.ActorSuspendStartedSchema, { operationId: 's', cause });
const suspended = (scope = FULL, templateUid = 't1') =>
  create(pb.ActorSuspendedSchema, {
    snapshot: { id: 's', scope, templateUid, objects: ['snapshots/s/manifest'] },
  });
const pauseStarted = create(pb.ActorPauseStartedSchema, { operationId: 'p' });
const paused = (scope = FULL) => create(pb.ActorPausedSchema, { capture: { id: 'p', scope, worker: 'w' } });

const histories = {
  SUSPENDED: [reserved(), created],
  RESUMING: [reserved(), created, resumeStarted(WakeCause.COMMAND)],
  RUNNING: awake(),
  SUSPENDING: [...awake(), suspendStarted(SleepCause.COMMAND)],
  PAUSING: [...awake(), pauseStarted],
  PAUSED: [...awake(), pauseStarted, paused()],
  CRASHED: [...awake(), create(pb.ActorCrashedSchema, { crash: { message: 'It fell over.' } })],
  REVERTING: [...awake(), create(pb.ActorRevertStartedSchema, { operationId: 'v' })],
  DELETING: [reserved(), created, create(pb.ActorDeleteStartedSchema, { operationId: 'd' })],
} satisfies Record<string, ActorEvent[]>;

type State = keyof typeof histories;
const actorAfter = (...history: ActorEvent[]) => given(actorKind, ...history);
const actorIn = (state: State) => actorAfter(...histories[state]);
const outcome = (decide: () => ActorEvent[]) => outcomeOf(actorKind, decide);
const resumeBy = (cause: WakeCause) => (actor: pb.ActorRecord) =>
  actors.resume(actor, { operationId, cause, placement: placementAt(actor.epoch + 1) });

describe('the state table', () => {
  const verbs = {
    resume: resumeBy(WakeCause.COMMAND),
    request: resumeBy(WakeCause.REQUEST),
    suspend: (actor: pb.ActorRecord) => actors.suspend(actor, { operationId }),
    pause: (actor: pb.ActorRecord) => actors.pause(actor, { operationId }),
    revert: (actor: pb.ActorRecord) => actors.revert(actor, { operationId }),
    restart: (actor: pb.ActorRecord) => actors.restart(actor, { operationId }),
    delete: (actor: pb.ActorRecord) => actors.deleteActor(actor, { operationId, anyState: false }),
    'delete any_state': (actor: pb.ActorRecord) => actors.deleteActor(actor, { operationId, anyState: true }),
  };
  const RESUME = (epoch: number, by: string) => [
    {
      ActorResumeStarted: {
        operationId,
        placement: expect.objectContaining({ epoch }),
        cause: `WAKE_CAUSE_${by}`,
      },
    },
  ];
  const SUSPEND = [{ ActorSuspendStarted: { operationId, cause: 'SLEEP_CAUSE_COMMAND' } }];
  const PAUSE = [{ ActorPauseStarted: { operationId } }];
  const REVERT = [{ ActorRevertStarted: { operationId } }];
  const DELETE = [{ ActorDeleteStarted: { operationId } }];
  const AFRESH = [{ ActorRestartRequested: {} }];
  const SAVE = [...AFRESH, { ActorSuspendStarted: { operationId, cause: 'SLEEP_CAUSE_RESTART' } }];
  const RESET = [...AFRESH, ...REVERT];
  const [NOOP, JOIN, WAIT] = [[], [], []];
  const [FP, AB] = ['FAILED_PRECONDITION', 'ABORTED'];

  // biome-ignore format: a table
  const table: Record<State, unknown[]> = {
    //           resume                request               suspend  pause  revert  restart delete  any_state
    SUSPENDED:  [RESUME(1, 'COMMAND'), RESUME(1, 'REQUEST'), NOOP,    FP,    FP,     AFRESH, DELETE, DELETE],
    RESUMING:   [JOIN,                 JOIN,                 AB,      AB,    AB,     AB,     AB,     DELETE],
    RUNNING:    [NOOP,                 NOOP,                 SUSPEND, PAUSE, REVERT, SAVE,   FP,     DELETE],
    SUSPENDING: [AB,                   WAIT,                 JOIN,    AB,    AB,     AB,     AB,     DELETE],
    PAUSING:    [AB,                   WAIT,                 AB,      JOIN,  AB,     AB,     AB,     DELETE],
    PAUSED:     [RESUME(2, 'COMMAND'), RESUME(2, 'REQUEST'), SUSPEND, NOOP,  REVERT, SAVE,   FP,     DELETE],
    CRASHED:    [FP,                   FP,                   FP,      FP,    REVERT, RESET,  DELETE, DELETE],
    REVERTING:  [AB,                   WAIT,                 AB,      AB,    JOIN,   AB,     AB,     DELETE],
    DELETING:   [FP,                   FP,                   FP,      FP,    FP,     FP,     JOIN,   JOIN],
  };

  describe.each(Object.keys(table) as State[])('given %s', (state) => {
    it.each(Object.entries(verbs).map((verb, column) => [...verb, table[state][column]] as const))(
      '%s',
      (_name, decide, expected) => {
        const actor = actorIn(state);
        expect(pb.ActorState[actor.state]).toBe(state);
        expect(outcome(() => decide(actor))).toEqual(expected);
      },
    );
  });
});

describe('resume', () => {
  it('keeps awake an actor that a request woke', () => {
    expect(outcome(() => resumeBy(WakeCause.COMMAND)(actorAfter(...awake(WakeCause.REQUEST))))).toEqual([
      { ActorKeptAwake: {} },
    ]);
  });

  it('waits out an automatic suspend', () => {
    expect(resumeBy(WakeCause.COMMAND)(actorAfter(...awake(), suspendStarted(SleepCause.IDLE)))).toEqual([]);
  });

  it('does not use room that was claimed for an epoch that has passed', () => {
    expect(
      actors.resume(actorIn('PAUSED'), { operationId, cause: WakeCause.COMMAND, placement: placementAt(1) }),
    ).toEqual([]);
  });

  it.each([
    ['nothing', [], undefined, undefined],
    ['a full snapshot', [suspendStarted(SleepCause.IDLE), suspended()], 's', 's'],
    ['a data snapshot', [suspendStarted(SleepCause.IDLE), suspended(DATA)], undefined, 's'],
    ["another template's snapshot", [suspendStarted(SleepCause.IDLE), suspended(FULL, 't0')], undefined, 's'],
    ['a pause after a snapshot', [suspended(), pauseStarted, paused()], 'p', 'p'],
    ['a data pause', [suspended(), pauseStarted, paused(DATA)], undefined, 'p'],
  ])('starts from %s', (_story, history, memory, volumes) => {
    const plan = startPlanOf(actorAfter(...awake(), ...history));
    expect(
      [plan.memory, plan.volumes].map((saved) => saved && (saved.captureId || saved.snapshotId)),
    ).toEqual([memory, volumes]);
  });
});

describe('suspend', () => {
  it.each([
    ['after a pause that kept no memory', [...awake(), pauseStarted, paused(DATA)]],
    ['at the data scope with no durable directory', awake(WakeCause.COMMAND, reserved(FULL, DATA, []))],
  ])('is refused %s', (_story, history) => {
    expect(outcome(() => actors.suspend(actorAfter(...history), { operationId }))).toBe(
      'FAILED_PRECONDITION',
    );
  });

  it('holds the old snapshot and the new one until the new one is whole', () => {
    const history = [...awake(), suspended(), create(pb.ActorSuspendStartedSchema, { operationId: 'next' })];
    expect(actorKind.holds?.(actorAfter(...history))).toEqual(['snapshots/s/manifest', 'snapshots/next/']);
    expect(actorKind.holds?.(actorAfter(...history, create(pb.ActorSuspendAbortedSchema)))).toEqual([
      'snapshots/s/manifest',
    ]);
  });
});

describe('an upload that is given up', () => {
  it.each([
    ['', false, 'PAUSED'],
    ['', true, 'PAUSED'],
    ['no room', false, 'SUSPENDING'],
    ['no room', true, 'CRASHED'],
  ])(
    'with the memory failure %j and its worker gone: %s, leaves the actor %s',
    (memoryFailure, workerIsGone, state) => {
      const history = [
        ...histories.SUSPENDING,
        create(pb.ActorCapturedSchema, { capture: { id: 's', memoryFailure } }),
      ];
      const events = actors.giveUpUpload(actorAfter(...history), { why: 'Because.', workerIsGone });
      expect(pb.ActorState[actorAfter(...history, ...events).state]).toBe(state);
    },
  );
});

describe('sleep', () => {
  const refusedWake = [
    ...histories.PAUSED,
    create(pb.ActorResumeStartedSchema, { operationId: 'r', placement: placementAt(2) }),
    create(pb.ActorResumeAbortedSchema),
  ];

  it.each([
    ['a woken actor', awake(WakeCause.REQUEST), 1, SleepCause.IDLE, true],
    ['an epoch that has passed', awake(WakeCause.REQUEST), 0, SleepCause.IDLE, false],
    ['an actor that is kept awake', awake(), 1, SleepCause.EVICTION, false],
    ['that actor when its worker stops', awake(), 1, SleepCause.WORKER_STOPPING, true],
    ['a paused actor when its worker stops', histories.PAUSED, 1, SleepCause.WORKER_STOPPING, true],
    ['that actor after a wake was refused', refusedWake, 1, SleepCause.WORKER_STOPPING, true],
    ['a paused actor that seems idle', histories.PAUSED, 1, SleepCause.IDLE, false],
  ])('of %s', (_story, history, epoch, cause, begins) => {
    const actor = actorAfter(...history);
    const events = actors.sleep(actor, { operationId, epoch, cause, policy: idlePolicyOf(actor, undefined) });
    expect(events).toEqual(begins ? [create(pb.ActorSuspendStartedSchema, { operationId, cause })] : []);
  });
});

describe('recover: auto', () => {
  const recovery = [
    create(pb.ActorRevertStartedSchema, { operationId: 'v', automatic: true }),
    create(pb.ActorRevertedSchema),
    ...awake().slice(2),
  ];
  const fall = create(pb.ActorCrashedSchema, { crash: {} });
  const afterCrashes = (crashes: number) =>
    actorAfter(...awake(), fall, ...Array.from({ length: crashes - 1 }, () => [...recovery, fall]).flat());
  const crashMs = (actor: pb.ActorRecord) => Number(actor.crash?.crashTime?.seconds) * 1000;

  it('waits longer after each crash of a series, and gives up after the sixth', () => {
    const series = [1, 2, 3, 4, 5].map(afterCrashes);
    expect(series.map((actor) => actors.recoveryWaitMs(actor, crashMs(actor)))).toEqual([
      0, 500, 1000, 2000, 4000,
    ]);
    expect(series.map((actor) => actors.recover(actor, { operationId }).length)).toEqual([1, 1, 1, 1, 1]);
    expect(outcome(() => actors.recover(afterCrashes(6), { operationId }))).toBe('FAILED_PRECONDITION');
  });

  it('waits no longer when the crash was timed by a clock that is ahead', () => {
    expect(actors.recoveryWaitMs(afterCrashes(2), 0)).toBe(500);
  });

  it.each([
    [599, 1],
    [600, 0],
  ])('counts a crash after a run of %d s as following %d recoveries', (seconds, recoveries) => {
    const running = actorAfter(...awake(), fall, ...recovery);
    const time = create(TimestampSchema, { seconds: BigInt(seconds) + (running.stateTime?.seconds ?? 0n) });
    expect(fold(actorKind, running, [fall], time)?.recoveries).toBe(recoveries);
  });
});

describe('outcomes', () => {
  it.each([
    ['RESUMING', pb.ActorResumeAbortedSchema, 'SUSPENDED'],
    ['SUSPENDING', pb.ActorSuspendAbortedSchema, 'RUNNING'],
    ['PAUSING', pb.ActorPauseAbortedSchema, 'RUNNING'],
    ['REVERTING', pb.ActorRevertedSchema, 'SUSPENDED'],
  ] as const)('return an actor that was %s to rest', (state, schema, rest) => {
    const { status } = actorView(actorAfter(...histories[state], create(schema) as ActorEvent));
    expect([status?.state, status?.workerAssignment !== undefined]).toEqual([
      pb.ActorState[rest],
      rest === 'RUNNING',
    ]);
  });

  it('of an operation that has been overtaken are dropped', () => {
    const resumed = [create(pb.ActorResumedSchema)];
    expect(actors.conclude(actorIn('RESUMING'), actorIn('RESUMING'), resumed)).toEqual(resumed);
    for (const state of ['CRASHED', 'DELETING'] as const)
      expect(actors.conclude(actorIn(state), actorIn('RESUMING'), resumed)).toEqual([]);
  });

  it('of a capture are dropped once the upload has begun', () => {
    const captured = create(pb.ActorCapturedSchema, { capture: { id: 's' } });
    const uploading = actorAfter(...histories.SUSPENDING, captured);
    expect(actors.conclude(uploading, actorIn('SUSPENDING'), [captured])).toEqual([]);
  });

  it('keep the end of a long output within the limit of a crash message', () => {
    const crash = { message: 'It exited.', lastOutput: `${'é'.repeat(9000)}the end` };
    const message = `${actorAfter(...awake(), create(pb.ActorCrashedSchema, { crash })).crash?.message}`;
    expect(message).toMatch(/^It exited\..*the end$/s);
    expect(message).toHaveLength(4096);
  });

  it.each([
    ['RUNNING', 'lease', WorkerLossCause.RESTARTED, true],
    ['SUSPENDING', 'lease', WorkerLossCause.SILENT, true],
    ['RUNNING', 'earlier', WorkerLossCause.SILENT, false],
    ['PAUSED', 'lease', WorkerLossCause.RESTARTED, false],
    ['PAUSED', 'lease', WorkerLossCause.DELETED, true],
    ['REVERTING', 'lease', WorkerLossCause.SILENT, false],
    ['SUSPENDED', 'lease', WorkerLossCause.SILENT, false],
  ] as const)('of %s when the lease "%s" ends by cause %d: crash %s', (state, leaseId, cause, crashes) => {
    const events = actors.loseWorker(actorIn(state), 'w', create(pb.WorkerLostSchema, { leaseId, cause }));
    expect(events.map(({ $typeName }) => $typeName)).toEqual(crashes ? ['torpor.v1.ActorCrashed'] : []);
  });
});

describe('an update that names a template that was made again', () => {
  const template = create(pb.TemplateRecordSchema, {
    metadata: { atespace: 'team', name: 't', uid: 't2' },
    spec: { volumes: [{ name: 'data', durableDir: {} }] },
  });

  it.each([
    ['SUSPENDED', undefined, 't2'],
    ['SUSPENDED', { matchLabels: { tier: 'gold' } }, 't1'],
    ['RUNNING', undefined, 't1'],
  ] as const)('of a %s actor with the selector %j pins %s', (state, workerSelector, uid) => {
    const wanted = create(pb.ActorSchema, { actorTemplate: { atespace: 'team', name: 't' }, workerSelector });
    const events = actors.update(actorIn(state), { given: wanted, template, former: template });
    expect(actorAfter(...histories[state], ...events).template?.metadata?.uid).toBe(uid);
  });

  it('never drops a durable directory', () => {
    const bare = create(pb.TemplateRecordSchema, { metadata: template.metadata, spec: {} });
    const given = create(pb.ActorSchema, { actorTemplate: { atespace: 'team', name: 't' } });
    expect(() => actors.update(actorIn('SUSPENDED'), { given, template: bare, former: bare })).toThrow(
      'differs from its present one in volumes',
    );
  });
});

describe('the loss of a worker', () => {
  const lose = (history: ActorEvent[], cause: WorkerLossCause) => {
    const events = actors.loseWorker(
      actorAfter(...history),
      'w',
      create(pb.WorkerLostSchema, { leaseId: 'lease', cause }),
    );
    return pb.ActorState[actorAfter(...history, ...events).state];
  };
  const captured = create(pb.ActorCapturedSchema, { capture: { id: 's', scope: FULL, worker: 'w' } });
  const resumingFromPause = [...histories.PAUSED, resumeStarted(WakeCause.REQUEST)];

  it.each(
    [
      ['uploading', [...histories.SUSPENDING, captured], WorkerLossCause.RESTARTED, 'SUSPENDING'],
      ['uploading', [...histories.SUSPENDING, captured], WorkerLossCause.SILENT, 'CRASHED'],
      ['resuming', histories.RESUMING, WorkerLossCause.SILENT, 'SUSPENDED'],
      ['resuming', histories.RESUMING, WorkerLossCause.DELETED, 'CRASHED'],
      ['resuming from a pause', resumingFromPause, WorkerLossCause.RESTARTED, 'PAUSED'],
      ['resuming from a pause', resumingFromPause, WorkerLossCause.SILENT, 'CRASHED'],
    ].map(([story, history, cause, state]) => ({ story, history, cause, state })),
  )('by cause $cause leaves an actor that is $story $state', ({ history, cause, state }) => {
    expect(lose(history as ActorEvent[], cause as WorkerLossCause)).toBe(state);
  });

  it('that is heard of after its return spares what is on its disk, but no sandbox of the old lease', () => {
    const loss = create(pb.WorkerLostSchema, { leaseId: 'lease', cause: WorkerLossCause.SILENT });
    const eventsFor = (state: State) => actors.loseWorker(actorIn(state), 'w', loss, { isBack: true });
    expect(eventsFor('PAUSED')).toEqual([]);
    expect(eventsFor('RUNNING')).toMatchObject([{ crash: { reason: 'WORKER_LOST' } }]);
  });
});

describe('settings', () => {
  const template = (settings: object, uid = 't1') =>
    create(pb.TemplateRecordSchema, { metadata: { uid }, settings });
  const applied = (settings: object) => create(pb.ActorSettingsAppliedSchema, { settings });

  it("let the actor's fields win, one by one", () => {
    const actor = actorAfter(...awake(), applied({ public: false, idle: { freezeAfter: '1s' } }));
    const inherited = template({ public: true, port: 8080, idle: { freezeAfter: '2s', suspendAfter: '3s' } });
    expect(effectiveSettings(actor, inherited)).toMatchObject({
      public: false,
      port: 8080,
      freezeAfter: '1s',
      suspendAfter: '3s',
    });
  });

  it('take nothing from another template of the same name', () => {
    expect(effectiveSettings(actorIn('RUNNING'), template({ public: true, port: 1 }, 't2'))).toMatchObject({
      public: false,
      port: 80,
    });
  });

  it.each([
    [WakeCause.REQUEST, {}, [30_000, 300_000, true]],
    [WakeCause.REQUEST, { suspendAfter: 'never' }, [30_000, undefined, false]],
    [WakeCause.COMMAND, {}, [undefined, undefined, false]],
    [WakeCause.COMMAND, { suspendAfter: '1m' }, [undefined, 60_000, true]],
  ])('for wake cause %d with %j give the idle policy %j', (cause, idle, expected) => {
    const { freezeAfterMs, suspendAfterMs, evictable } = idlePolicyOf(
      actorAfter(...awake(cause)),
      template({ idle }),
    );
    expect([freezeAfterMs, suspendAfterMs, evictable]).toEqual(expected);
  });

  it.each([
    ['250ms', 250],
    ['1.5s', 1500],
    ['1h30m', 5_400_000],
    ['7d', 604_800_000],
    ['never', undefined],
  ])('read %s as a time', (text, milliseconds) => expect(parseDuration(text)).toBe(milliseconds));
});
