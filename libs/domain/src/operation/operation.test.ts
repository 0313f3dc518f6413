import { create } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import * as pb from '#protocol';
import { ActorState, OperationState } from '#protocol';
import { actorKind } from '../actor/actor-kind.js';
import * as actors from '../actor/deciders.js';
import { startPlanOf } from '../actor/start-plan.js';
import { fold } from '../kind.js';
import {
  checkTarget,
  matches,
  move,
  operationKind,
  operations,
  Planner,
  pointBefore,
  type Result,
  verdictOn,
} from './index.js';

const { RUNNING, SUSPENDED, PAUSED, CRASHED, RESUMING, DELETING } = ActorState;
const now = timestampFromMs(1000);
const mandate = create(pb.MandateSchema, { principal: 'user:ann' });
const specOf = (more: object) => create(pb.OperationSpecSchema, more);

const templateOf = (name: string, directories = ['data']) =>
  create(pb.TemplateRecordSchema, {
    metadata: { atespace: 'shop', name, uid: name },
    spec: {
      volumes: directories.map((each) => ({ name: each, durableDir: {} })),
      snapshotConfig: { onCommit: pb.SnapshotContentScope.FULL, onPause: pb.SnapshotContentScope.FULL },
    },
  });
const templates = { from: templateOf('v1'), to: templateOf('v2') };

const actor = (name: string, state = SUSPENDED, more = {}) =>
  create(pb.ActorRecordSchema, {
    metadata: { atespace: 'shop', name, uid: name, createTime: now },
    template: { ...templates.from.spec, metadata: templates.from.metadata },
    state,
    ...more,
  });
const fleetOf = (count: number, state?: ActorState) =>
  Array.from({ length: count }, (_, index) => actor(`a${index}`, state));

const after = (operation, events) => fold(operationKind, operation, events, now);

function started(action: string, value = {}, more = {}) {
  const spec = operations.checkedSpec(specOf({ all: true, ...more, action: { case: action, value } }));
  const identity = { atespace: 'shop', name: 'op', uid: 'op' };
  return after(
    undefined,
    operations.start(undefined, { identity, spec, mandate, matched: 0, templateUid: 'v2' }),
  );
}
const upgrade = (value = {}, more = {}) =>
  started(
    'upgrade',
    { from: { atespace: 'shop', name: 'v1' }, to: { atespace: 'shop', name: 'v2' }, ...value },
    more,
  );
const advanced = (operation, following) =>
  after(operation, operations.advance(operation, { step: operation.step, following, templates }));
const recorded = (operation, results: Record<string, Result>) =>
  after(operation, operations.record(operation, operation.step, new Map(Object.entries(results))));

const command = { operationId: 'step' };
const changed: Result = { is: 'changed' };
const failed: Result = { is: 'failed', why: { code: 'INTERNAL', reason: 'BOOM', message: 'x'.repeat(9000) } };

it.each([
  ['suspend', {}, 'due unchanged due skipped due unchanged'],
  ['resume', {}, 'due due due skipped due unchanged'],
  ['pause', {}, 'due skipped unchanged skipped due unchanged'],
  ['revert', {}, 'due unchanged due due due unchanged'],
  ['restart', {}, 'due due due due due unchanged'],
  ['delete', {}, 'skipped due skipped due due due'],
  ['delete', { anyState: true }, 'due due due due due due'],
  ['release', {}, 'unchanged unchanged unchanged unchanged unchanged unchanged'],
  ['upgrade', {}, 'due due due skipped due unchanged'],
])(
  '%s %j, of one that is running, suspended, paused, crashed, resuming or being deleted',
  (action, value, expected) => {
    const operation = action === 'upgrade' ? upgrade() : started(action, value);
    const verdicts = [RUNNING, SUSPENDED, PAUSED, CRASHED, RESUMING, DELETING]
      .map((state) =>
        actor('a', state, [RESUMING, DELETING].includes(state) ? { operation: { id: 'x' } } : {}),
      )
      .map((each) => verdictOn(operation, each, templates));
    expect(verdicts.map((verdict) => (verdict === 'due' ? verdict : verdict.is)).join(' ')).toBe(expected);
  },
);

it.each([
  [
    { labelSelector: 'tier=free', namePrefix: 'al', nameContains: 'ic', states: [PAUSED], worker: 'w1' },
    true,
  ],
  [{ labelSelector: '!tier' }, false],
  [{ namePrefix: 'ice' }, false],
  [{ states: [RUNNING] }, false],
  [{ worker: 'w2' }, false],
  [{ template: { atespace: 'zoo', name: 'v1' } }, false],
])('the filter %j matches: %s', (filter, expected) => {
  const alice = actor('alice', PAUSED, { labels: { tier: 'free' }, capture: { worker: 'w1' } });
  expect(matches(create(pb.ActorFilterSchema, filter), alice)).toBe(expected);
});

describe('a batch', () => {
  it('holds the actors that are due, and counts those that it passes over', () => {
    const younger = actor('young', RUNNING, {
      metadata: { name: 'young', createTime: timestampFromMs(1001) },
    });
    const following = [actor('asleep'), actor('crashed', CRASHED), younger, ...fleetOf(20, RUNNING)];
    const operation = advanced(started('suspend', {}, { concurrency: 1 }), following);
    expect(operation).toMatchObject({
      cursor: { name: 'a11' },
      status: { progress: { unchanged: 1, skipped: 1 } },
    });
    expect(operation.batch).toHaveLength(12);
  });

  it('counts an actor once, however often a step runs', () => {
    const operation = recorded(advanced(started('restart'), fleetOf(2)), { a0: changed });
    expect(recorded(operation, { a0: failed, a1: changed }).status.progress).toMatchObject({
      changed: 2,
      failed: 0,
    });
    expect(operations.record(operation, operation.step - 1, new Map([['a1', changed]]))).toEqual([]);
  });

  it('keeps the first failures, shortened, and goes on', () => {
    const fleet = fleetOf(40);
    const results = Object.fromEntries(fleet.map(({ metadata }) => [metadata.uid, failed]));
    const { state, progress } = advanced(recorded(advanced(started('restart'), fleet), results), []).status;
    expect([state, progress.failed, progress.failures.length]).toEqual([OperationState.DONE, 40, 25]);
    expect(progress.failures[0].failure.message).toHaveLength(500);
  });
});

it('halts past its failures, keeps the rest of its batch, and allows as many again once continued', () => {
  const first = recorded(advanced(upgrade({}, { maxFailures: 1 }), fleetOf(4)), { a0: failed });
  expect(first.status.state).toBe(OperationState.RUNNING);
  const halting = recorded(first, { a1: failed });
  expect(() => operations.goOn(halting, mandate)).toThrow('Wait until it is HALTED');
  const halted = advanced(halting, []);
  expect(halted).toMatchObject({
    status: { state: OperationState.HALTED, halt: { reason: 'TOO_MANY_FAILURES' } },
    batch: [{ name: 'a2' }, { name: 'a3' }],
  });
  const continued = recorded(after(halted, operations.goOn(halted, mandate)), { a2: failed });
  expect(continued.status).toMatchObject({ state: OperationState.RUNNING, halt: undefined });
});

describe('an upgrade', () => {
  it('takes no other actor until its canaries have passed, and halts at one that fails', () => {
    const held = actor('held', SUSPENDED, { hold: {} });
    const first = advanced(upgrade({ canaries: 2 }, { maxFailures: 9 }), [held, ...fleetOf(9)]);
    expect(first).toMatchObject({
      batch: [{ name: 'a0' }, { name: 'a1' }],
      status: { progress: { skipped: 1 } },
    });
    expect(recorded(first, { a0: changed, a1: failed }).status.halt.reason).toBe('CANARY_FAILED');
    expect(
      advanced(recorded(first, { a0: changed, a1: { is: 'unchanged' } }), fleetOf(9)).batch,
    ).toHaveLength(1);
    expect(advanced(recorded(first, { a0: changed, a1: changed }), fleetOf(9)).batch).toHaveLength(9);
  });

  it('is not to a template that has taken the name since', () => {
    const to = { ...templates.to, metadata: { ...templates.to.metadata, uid: 'another' } };
    expect(() => checkTarget(upgrade(), { to })).toThrow('has been deleted since the upgrade began');
  });

  it('is undone for the actors that it moved, and for no other', () => {
    const done = advanced(upgrade(), []);
    const moved = (by) =>
      fold(actorKind, actor(by.metadata.uid), move(by, actor('a'), templates, command), now);
    const other = { ...done, metadata: { ...done.metadata, uid: 'other' } };
    const undoing = after(done, operations.undo(done, mandate));
    expect(advanced(undoing, [moved(other), moved(done)]).batch).toMatchObject([{ name: 'op' }]);
    expect(() => operations.undo(upgrade(), mandate)).toThrow('Halt it first');
    expect(() => operations.undo(started('suspend'), mandate)).toThrow('only an upgrade can be undone');
  });

  it('says which durable directories are lost, or that the templates do not fit', () => {
    const planOf = (from?: pb.TemplateRecord) => {
      const planner = new Planner(upgrade(), { from, to: templateOf('v2', ['state']) });
      planner.consider(actor('a', SUSPENDED, { epoch: 1 }));
      return planner.plan(1);
    };
    expect(planOf(templates.from).expected.skips).toMatchObject([
      { failure: { reason: 'TEMPLATE_INCOMPATIBLE' } },
    ]);
    expect(planOf().notes.slice(0, 2)).toEqual([
      'Lost: memory and all files, since no durable directory stays (1 actor).',
      'Lost: the durable directories data (1 actor).',
    ]);
  });
});

describe('an actor that is upgraded', () => {
  const context = { principal: 'ann', targetIsKept: true };
  const evolved = (record, events) => fold(actorKind, record, events, now);
  const ended = (record, ...outcome) => evolved(record, actors.withTimeline(record, outcome, context));
  const snapshot = { id: 's', scope: pb.SnapshotContentScope.FULL, templateUid: 'v1' };
  const suspended = create(pb.ActorSuspendedSchema, { snapshot });
  const named = (uid: string, to = 'v2') => ({ ...upgrade(), metadata: { uid }, templateUid: to });
  const moved = (record, by = upgrade()) =>
    evolved(record, move(by, record, { to: templateOf(by.templateUid) }, command));

  function undone(record, by = upgrade()) {
    const { point, content } = record.timeline.unfiled.find(
      (each) => each.point.id === pointBefore(by, record),
    );
    const target = create(pb.PointRecordSchema, { point, content });
    const rewind = { ...command, ...context, target, note: '', requestId: point.id, undoesUpgrade: true };
    return ended(evolved(record, actors.rewind(record, rewind)), create(pb.ActorRevertedSchema));
  }

  it.each([0, 3])('is moved by the commit that ends its suspend, with keepSnapshots %d', (keepSnapshots) => {
    const suspending = moved(actor('a', RUNNING, { settings: { keepSnapshots } }));
    expect([suspending.state, suspending.template.metadata.uid]).toEqual([ActorState.SUSPENDING, 'v1']);
    expect(ended(suspending, suspended)).toMatchObject({
      state: SUSPENDED,
      template: { metadata: { uid: 'v2' } },
      upgrades: [{ operationUid: 'op', point: '1' }],
      timeline: {
        unfiled: [
          {
            point: { id: '1', name: 'before-upgrade', principal: 'user:ann' },
            content: { snapshot: { id: 's' }, template: { metadata: { uid: 'v1' } } },
          },
        ],
      },
    });
  });

  it.each([
    ['is aborted', [create(pb.ActorSuspendAbortedSchema)]],
    ['ends in a crash', [suspended, create(pb.ActorCrashedSchema, { crash: {} })]],
  ])('keeps its template if that suspend %s', (_story, outcome) => {
    expect(ended(moved(actor('a', RUNNING)), ...outcome)).toMatchObject({
      template: { metadata: { uid: 'v1' } },
      operation: undefined,
      upgrades: [],
    });
  });

  it('is to be tried again if a request has begun to wake it', () => {
    expect(() => moved(actor('a', RESUMING, { operation: { id: 'wake' } }))).toThrow(
      expect.objectContaining({ code: 'ABORTED' }),
    );
  });

  it("is not taken back to an earlier try's point by the undo of that try", () => {
    const [first, second] = [named('first'), named('second')];
    const again = moved(undone(moved(actor('a'), first), first), second);
    expect([pointBefore(first, again), pointBefore(second, again)]).toEqual([undefined, '3']);
  });

  it('is taken back through its upgrades, newest first', () => {
    const [there, back, thereAgain] = [named('there'), named('back', 'v1'), named('again')];
    const last = [there, back, thereAgain].reduce(moved, actor('a'));
    expect(pointBefore(there, last)).toBeUndefined();
    expect(pointBefore(there, [thereAgain, back].reduce(undone, last))).toBe('1');
  });

  it.each([
    ['gets its memory back if it has no volume', [], 2, 's'],
    ['gets its memory back if it has not woken over its volume', [{ volume: 'work' }], 1, 's'],
    ['boots afresh if it has', [{ volume: 'work' }], 2, undefined],
  ])('and undone %s', (_story, volumes, epoch, memory) => {
    const upgraded = moved(actor('a', SUSPENDED, { snapshot, volumes, epoch: 1 }));
    const plan = startPlanOf(undone({ ...upgraded, epoch }));
    expect([plan.memory?.snapshotId, plan.volumes?.snapshotId]).toEqual([memory, 's']);
  });
});

it('says which volumes a delete takes along, and which an upgrade no longer mounts', () => {
  const template = {
    metadata: templates.from.metadata,
    volumes: [{ name: 'work', externalVolumeTemplate: {} }],
  };
  const notesOf = (operation, volume) => {
    const planner = new Planner(operation, { to: templates.to });
    planner.consider(actor('a', SUSPENDED, { template, volumes: [{ volume }] }));
    return planner.plan(1).notes.filter((note) => note.includes('volumes'));
  };
  expect(notesOf(started('delete'), 'a-work-a')).toEqual([expect.stringMatching(/^Lost for good: its own/)]);
  expect(notesOf(started('delete'), 'chosen')).toEqual([]);
  expect(notesOf(upgrade(), 'chosen')).toEqual([
    'Kept, but no longer mounted: the external volumes work (1 actor).',
  ]);
});

it('makes way by the oldest that is done, spares upgrades, and refuses when too many are unfinished', () => {
  const ended = (operation, seconds: number) => ({
    ...operation,
    status: { ...operation.status, state: OperationState.DONE, endTime: timestampFromMs(seconds * 1000) },
  });
  const all = [
    ended(upgrade(), 0),
    ...Array.from({ length: 99 }, (_, index) => ended(started('suspend'), 99 - index)),
  ];
  expect(operations.makingWay(all)).toEqual([all.at(-1)]);
  expect(operations.makingWay(all.slice(1))).toEqual([]);
  expect(() => operations.makingWay(Array(20).fill(started('suspend')))).toThrow(
    '20 operations are running or halted',
  );
});
