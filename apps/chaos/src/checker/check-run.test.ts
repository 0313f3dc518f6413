import {
  type Answer,
  atespace,
  type Ending,
  type LoggedEvent,
  type Operation,
  type Rest,
  type Run,
} from '../history/records.js';
import { checkRun } from './check-run.js';
import { standingAt, stateAfter } from './commits.js';
import { settlingMs } from './transitions.js';

const full = { scope: 'SNAPSHOT_CONTENT_SCOPE_FULL' };
const boundMs = 1000;

const stateAfterEvent: Record<string, string> = {
  ActorCreated: 'SUSPENDED',
  ActorResumeStarted: 'RESUMING',
  ActorResumed: 'RUNNING',
  ActorSuspendStarted: 'SUSPENDING',
  ActorCaptured: 'SUSPENDING',
  ActorSuspended: 'SUSPENDED',
  ActorPauseStarted: 'PAUSING',
  ActorPaused: 'PAUSED',
  ActorCheckpointStarted: 'RUNNING',
  ActorCheckpointed: 'RUNNING',
  ActorRevertStarted: 'REVERTING',
  ActorReverted: 'SUSPENDED',
  ActorRewound: 'SUSPENDED',
  ActorCrashed: 'CRASHED',
  ActorDeleteStarted: 'DELETING',
};

/** Writes a run step by step. A name is also its uid; tags' names begin with "t". Calls take the ids that they are given. */
class Story {
  readonly run: Run = { history: [{ type: 'run', version: 1, seed: 0, boundMs }], log: [] };
  now = 0;
  readonly copies: Record<string, Answer['copy']> = {};
  private commands = 100;

  tick(milliseconds = 10) {
    this.now += milliseconds;
    return this.now;
  }

  versionOf(name: string) {
    return this.run.log.filter(({ uid }) => uid === name).length;
  }

  event(name: string, type: string, data: LoggedEvent['data'] = {}) {
    const state = {
      metadata: { version: this.versionOf(name) + 1 },
      state: stateAfterEvent[type],
      pending: type.endsWith('Reserved'),
      snapshot: data.snapshot,
    };
    this.run.log.push({
      sequence: this.run.log.length + 1,
      storedAt: this.tick(),
      kind: name.startsWith('t') ? 'tag' : 'actor',
      atespace,
      name,
      uid: name,
      events: [{ type, data }],
      state: type.endsWith('Deleted') ? undefined : state,
    });
    return this;
  }

  operation(operation: Pick<Operation, 'verb' | 'name'> & Partial<Operation>) {
    const times = { start: this.tick(), end: this.tick() };
    this.run.history.push({ type: 'operation', id: this.commands++, outcome: 'ok', ...times, ...operation });
    return this;
  }

  command(verb: Operation['verb'], name: string, effect: () => unknown, source?: string) {
    const start = this.tick();
    effect();
    return this.operation({
      verb,
      name,
      source,
      start,
      resource: { uid: name, version: this.versionOf(name) },
    });
  }

  create(name: string, tag?: string) {
    const actor = { sourceTag: tag ? { name: tag } : undefined };
    const effect = () => this.event(name, 'ActorReserved', { actor }).event(name, 'ActorCreated');
    return this.command(tag ? 'clone' : 'create', name, effect, tag);
  }

  tag(name: string, actor: string) {
    const tag = { sourceActor: { name: actor } };
    return this.command(
      'tag',
      name,
      () => this.event(name, 'TagReserved', { tag }).event(name, 'TagCreated'),
      actor,
    );
  }

  place(name: string, booted = false) {
    this.event(name, 'ActorResumeStarted', { placement: { epoch: this.versionOf(name) } });
    this.copies[name] = { id: `copy-${this.now}`, bornAt: this.tick(), booted };
    return this;
  }

  wake(name: string, booted = false) {
    return this.place(name, booted).event(name, 'ActorResumed');
  }

  suspend(name: string, saved: LoggedEvent['data']['snapshot'] = full) {
    return this.command('suspend', name, () =>
      this.event(name, 'ActorSuspendStarted')
        .event(name, 'ActorCaptured', { capture: saved })
        .event(name, 'ActorSuspended', { snapshot: saved }),
    );
  }

  pause(name: string) {
    return this.command('pause', name, () =>
      this.event(name, 'ActorPauseStarted').event(name, 'ActorPaused', { capture: full }),
    );
  }

  revert(name: string) {
    return this.command('revert', name, () =>
      this.event(name, 'ActorRevertStarted').event(name, 'ActorReverted'),
    );
  }

  /** Suspends it, and keeps that as a point. */
  keep(name: string, id: string) {
    return this.suspend(name).event(name, 'ActorPointKept', { id });
  }

  rewind(name: string, id: string) {
    return this.command('rewind', name, () => this.event(name, 'ActorRewound', { point: { id } }));
  }

  fork(name: string, sourceUid: string, point: string) {
    return this.command('fork', name, () =>
      this.event(name, 'ActorReserved')
        .event(name, 'ActorForked', { sourceUid, point })
        .event(name, 'ActorCreated'),
    );
  }

  crash(name: string, reason = 'WORKER_LOST') {
    return this.event(name, 'ActorCrashed', { crash: { reason } });
  }

  recover(name: string) {
    return this.event(name, 'ActorRevertStarted', { automatic: true }).event(name, 'ActorReverted');
  }

  delete(name: string) {
    return this.command('delete', name, () =>
      this.event(name, 'ActorDeleteStarted').event(name, 'ActorDeleted'),
    );
  }

  /** A call with the last of these ids, answered by the actor's latest copy. */
  answer(name: string, memory: number[], changes: Partial<Answer> = {}, call: Partial<Operation> = {}) {
    const answer = { uid: name, copy: this.copies[name], at: this.now + 15, memory, ...changes } as Answer;
    return this.operation({ verb: 'call', name, id: memory.at(-1), answer, ...call });
  }

  /** A look at a cluster that agrees with the log, but for the changes. */
  rest(changes: Partial<Rest> = {}) {
    const visible = standingAt(this.run.log, Infinity).filter(({ state }) => !state?.pending);
    const actors = visible
      .filter(({ kind }) => kind === 'actor')
      .map((commit) => ({ name: commit.name, uid: commit.uid, state: stateAfter(commit), worker: 'w' }));
    const running = actors.filter(({ state }) => state === 'RUNNING');
    this.run.history.push({
      type: 'rest',
      start: this.tick(),
      end: this.tick(),
      sequence: this.run.log.length,
      actors,
      tags: visible.filter(({ kind }) => kind === 'tag'),
      workers: [{ name: 'w', usedSlots: running.length }],
      sandboxes: running.map(({ uid }) => ({ id: uid, worker: 'w', uid })),
      objects: [],
      unhealthy: [],
      mismatches: [],
      ...changes,
    });
    return this;
  }

  end(leftovers: Partial<Ending['leftovers']> = {}, slotsFilled = 2) {
    const nothing = { processes: [], cgroups: [], files: [], objects: [] };
    this.run.history.push({ type: 'ending', slots: 2, slotsFilled, leftovers: { ...nothing, ...leftovers } });
    return this;
  }

  /** Makes a storm, with one fault, of all that has happened so far. */
  stormy() {
    const span = { start: 0, end: this.tick() };
    this.run.history.push(
      { type: 'storm', ...span },
      { type: 'fault', kind: 'kill', members: ['w'], ...span },
    );
    return this;
  }
}

/** The actor `a` runs. Its snapshot holds call 1, and its memory calls 1 and 2. */
const given = () =>
  new Story().create('a').wake('a').answer('a', [1]).suspend('a').wake('a').answer('a', [1, 2]);
const call = (id: number, outcome: Operation['outcome'], name = 'a') => ({
  verb: 'call' as const,
  id,
  name,
  outcome,
});
const emptied = () => given().stormy().rest().answer('a', [1, 2, 3]).delete('a');
const checkpointed = () =>
  given()
    .event('a', 'ActorCheckpointStarted')
    .answer('a', [1, 2, 3])
    .event('a', 'ActorCheckpointed', { snapshot: full })
    .answer('a', [1, 2, 3, 4])
    .revert('a')
    .wake('a');

/** Point 1 has calls 1 and 2, and point 2 also call 3. */
const twoPoints = () => given().keep('a', '1').wake('a').answer('a', [1, 2, 3]).keep('a', '2');

type Case = (story: Story) => Story;

describe('finds no fault with', () => {
  it.each<[string, Case]>([
    [
      'a suspend and a pause that keep all',
      (s) => s.suspend('a').wake('a').pause('a').wake('a').answer('a', [1, 2, 3]),
    ],
    ['a revert', (s) => s.revert('a').wake('a').answer('a', [1, 3])],
    [
      'a recovery, which discards a pause',
      (s) => s.pause('a').crash('a').recover('a').wake('a').answer('a', [1, 3]),
    ],
    ['an unknown call that arrived', (s) => s.operation(call(3, 'unknown')).answer('a', [1, 2, 3, 4])],
    ['an unknown call that did not', (s) => s.operation(call(3, 'unknown')).answer('a', [1, 2, 4])],
    [
      'answers that arrive out of order',
      (s) => s.answer('a', [1, 2, 3, 4]).answer('a', [1, 2, 3], {}, { start: 0 }),
    ],
    [
      'a clone that goes its own way',
      (s) =>
        s
          .suspend('a')
          .tag('t', 'a')
          .wake('a')
          .answer('a', [1, 2, 3])
          .suspend('a')
          .create('b', 't')
          .wake('b')
          .answer('b', [1, 2, 4]),
    ],
    [
      'a boot after a snapshot without memory',
      (s) => s.suspend('a', { scope: 'SNAPSHOT_CONTENT_SCOPE_DATA' }).wake('a', true).answer('a', [1, 2, 3]),
    ],
    ['a checkpoint with the call that overlapped it', () => checkpointed().answer('a', [1, 2, 3, 5])],
    [
      'a rewind and its undoing',
      () =>
        twoPoints()
          .rewind('a', '1')
          .wake('a')
          .answer('a', [1, 2, 4])
          .suspend('a')
          .rewind('a', '2')
          .wake('a')
          .answer('a', [1, 2, 3, 5]),
    ],
    ['a fork of an earlier point', () => twoPoints().fork('b', 'a', '1').wake('b').answer('b', [1, 2, 4])],
    ['a checkpoint without it', () => checkpointed().answer('a', [1, 2, 5])],
    [
      'an answer that was made in time and came late',
      (s) => {
        const start = s.tick();
        return s.crash('a').answer('a', [1, 2, 3], { at: start + 1 }, { start });
      },
    ],
    [
      'a revert that its client gave up on',
      (s) => s.operation({ verb: 'revert', name: 'a', outcome: 'unknown' }).event('a', 'ActorRevertStarted'),
    ],
  ])('%s', (_, tell) => {
    expect(checkRun(tell(given()).run).violations).toEqual([]);
  });

  it('a whole run', () => {
    expect(checkRun(emptied().end().run)).toEqual({ violations: [], doubts: [] });
  });
});

const breaches: Record<number, [string, Case, RegExp][]> = {
  1: [
    [
      'a suspend that restores an older state',
      (s) => s.suspend('a').wake('a').answer('a', [1, 3]),
      /lacks the calls 2, which were in ActorSuspended/,
    ],
    ['a revert that goes too far', (s) => s.revert('a').wake('a').answer('a', [3]), /lacks the calls 1,/],
    [
      'a revert that has no effect',
      (s) => s.revert('a').wake('a').answer('a', [1, 2, 3]),
      /call 2, which is not in/,
    ],
    [
      'a restore without the memory',
      (s) => s.suspend('a').wake('a', true).answer('a', [1, 2, 3]),
      /fresh boot/,
    ],
    ['files that differ from the memory', (s) => s.answer('a', [1, 2, 3], { file: [3] }), /on file/],
    [
      'a clone of an older state',
      (s) => s.suspend('a').tag('t', 'a').create('b', 't').wake('b').answer('b', [1, 3]),
      /lacks the calls 2,/,
    ],
    [
      'a rewind that changes nothing',
      () => twoPoints().rewind('a', '1').wake('a').answer('a', [1, 2, 3, 4]),
      /call 3, which is not in/,
    ],
    [
      'a fork of another point',
      () => twoPoints().fork('b', 'a', '2').wake('b').answer('b', [1, 2, 4]),
      /lacks the calls 3,/,
    ],
    ['a checkpoint without an earlier call', () => checkpointed().answer('a', [1, 5]), /lacks the calls 2,/],
    [
      'a checkpoint with a later call',
      () => checkpointed().answer('a', [1, 2, 3, 4, 5]),
      /call 4, which is not in/,
    ],
    [
      'a command that the log lacks',
      (s) => s.command('suspend', 'a', () => {}),
      /does not show it SUSPENDED/,
    ],
    ['a deletion that the log lacks', (s) => s.command('delete', 'a', () => {}), /does not show it GONE/],
    [
      'an answer from before an earlier command',
      (s) => s.operation({ verb: 'resume', name: 'a', resource: { uid: 'a', version: 4 } }),
      /as if the earlier/,
    ],
    ['a list that lacks a tag', (s) => s.suspend('a').tag('t', 'a').rest({ tags: [] }), /absent in the list/],
    ['a list with a tag too many', (s) => s.rest({ tags: [{ name: 't', uid: 't' }] }), /not in the log/],
    [
      'a damaged snapshot',
      (s) => s.suspend('a').place('a').crash('a', 'SNAPSHOT_DAMAGED'),
      /SNAPSHOT_DAMAGED/,
    ],
    [
      'a sleeper that does not wake',
      (s) => s.suspend('a').rest().delete('a').end(),
      /was SUSPENDED at the end/,
    ],
    [
      'a tag that gives no clone',
      (s) => s.suspend('a').tag('t', 'a').delete('a').rest().event('t', 'TagDeleted').end(),
      /no working clone/,
    ],
  ],
  2: [
    [
      'an answer from an ended epoch',
      (s) => s.crash('a').answer('a', [1, 2, 3]),
      /after message \d+ had ended it/,
    ],
    [
      'one to a call that began in time',
      (s) => {
        const [start, copy] = [s.tick(), s.copies.a];
        return s
          .crash('a')
          .recover('a')
          .wake('a')
          .answer('a', [1, 4])
          .answer('a', [1, 2, 3], { copy }, { start });
      },
      /after message \d+ had ended it/,
    ],
    [
      'two copies in one epoch',
      (s) => s.answer('a', [1, 2, 3], { copy: { id: 'twin', bornAt: s.now, booted: false } }),
      /second copy/,
    ],
    ['a copy that was never placed', (s) => s.answer('a', [1, 2, 3], { uid: 'b' }), /never placed/],
    [
      'a copy that never ran',
      (s) => s.suspend('a').place('a').answer('a', [1, 2, 3]),
      /never became RUNNING/,
    ],
    ['an answer from another actor', (s) => s.answer('a', [1, 2, 3], {}, { name: 'b' }), /another actor/],
    ['an answer to another call', (s) => s.answer('a', [1, 2, 3], {}, { id: 4 }), /is that to call 3/],
    ['epochs that overlap', (s) => s.wake('a'), /before epoch \d+ has ended/],
    [
      'an epoch used twice',
      (s) => s.suspend('a').event('a', 'ActorResumeStarted', { placement: { epoch: 2 } }),
      /epoch 2 again/,
    ],
    ['a late commit', (s) => s.crash('a').event('a', 'ActorCaptured'), /commits ActorCaptured/],
    ['a call delivered twice', (s) => s.answer('a', [1, 2, 3, 3]), /twice/],
    [
      'a refused call that arrived',
      (s) => s.operation(call(3, 'refused')).answer('a', [1, 2, 3, 4]),
      /was refused/,
    ],
    [
      'a call that was meant for another',
      (s) => s.operation(call(3, 'unknown', 'b')).answer('a', [1, 2, 3, 4]),
      /not sent to it/,
    ],
  ],
  3: [
    ['an operation that never ends', (s) => s.suspend('a').place('a').rest(), /is RESUMING since/],
    ['a creation that never ends', (s) => s.event('b', 'ActorReserved').rest(), /is PENDING since/],
    [
      'an operation that ends too late',
      (s) => {
        const start = s.suspend('a').place('a').now;
        s.tick(boundMs);
        return s.event('a', 'ActorResumed').rest({ start });
      },
      /only 1.0 s after/,
    ],
    ['a service that stays down', (s) => s.rest({ unhealthy: ['router is DOWN'] }), /router is DOWN/],
  ],
  4: [
    ['RUNNING without a sandbox', (s) => s.rest({ sandboxes: [] }), /has no sandbox/],
    [
      'a sandbox of a sleeper',
      (s) => s.suspend('a').rest({ sandboxes: [{ id: 's', worker: 'w', uid: 'a' }] }),
      /not that of a RUNNING/,
    ],
    [
      'a second sandbox',
      (s) => s.rest({ sandboxes: ['v', 'w'].map((worker) => ({ id: 's', worker, uid: 'a' })) }),
      /sandbox s on v/,
    ],
    ['a slot too many', (s) => s.rest({ workers: [{ name: 'w', usedSlots: 2 }] }), /uses 2 slots for 1/],
    ['a slot that cannot be used', () => emptied().end({}, 1), /Only 1 of 2 slots/],
    [
      'a missing object',
      (s) => s.suspend('a', { ...full, objects: ['x', 'y'] }).rest({ objects: ['x'] }),
      /needs y/,
    ],
    ['a finding of torpor check', (s) => s.rest({ mismatches: ['a row differs'] }), /a row differs/],
    [
      'a dead sandbox behind a recovery',
      (s) => s.rest().crash('a').recover('a').wake('a').answer('a', [1, 3]).delete('a').end(),
      /was RUNNING at the end/,
    ],
  ],
  5: [
    [
      'a running copy that forgets',
      (s) => s.answer('a', [1, 3]),
      /lacks the calls 2, which were in the answer to call 2/,
    ],
    ['a pause that forgets', (s) => s.pause('a').wake('a').answer('a', [1, 3]), /were in ActorPaused/],
    [
      'a wake after a crash, with no revert',
      (s) => s.crash('a').wake('a').answer('a', [1, 3]),
      /lacks the calls 2,/,
    ],
    [
      'a rewind that nobody asked for',
      (s) => s.keep('a', '1').event('a', 'ActorRewound', { point: { id: '1' } }),
      /no client/,
    ],
    ['a rewind to a point that there never was', (s) => s.suspend('a').rewind('a', '1'), /never kept/],
    ['a revert that nobody asked for', (s) => s.event('a', 'ActorRevertStarted'), /no client/],
    [
      'two reverts for one request',
      (s) =>
        s
          .operation({ verb: 'revert', name: 'a', outcome: 'unknown' })
          .event('a', 'ActorRevertStarted')
          .event('a', 'ActorReverted')
          .wake('a')
          .event('a', 'ActorRevertStarted'),
      /no client/,
    ],
    ['a recovery of a healthy actor', (s) => s.recover('a'), /though it was RUNNING/],
    ['a revert without an intent', (s) => s.event('a', 'ActorReverted'), /without an ActorRevertStarted/],
  ],
  6: [
    ...['processes', 'cgroups', 'files', 'objects'].map((kind): [string, Case, RegExp] => [
      `leftover ${kind}`,
      () => emptied().end({ [kind]: ['x'] }),
      new RegExp(`${kind}: x`),
    ]),
    ['an actor that stays', (s) => s.rest().answer('a', [1, 2, 3]).end(), /could not be deleted/],
  ],
};

describe.each(Object.entries(breaches))('promise %s is broken by', (promise, cases) => {
  it.each(cases)('%s', (_, tell, message) => {
    expect(checkRun(tell(given()).run).violations).toEqual([
      { promise: Number(promise), message: expect.stringMatching(message) },
    ]);
  });
});

it.each<[string, () => Story, RegExp]>([
  ['that was cut short', () => emptied(), /did not reach its end/],
  [
    'in which no call succeeded',
    () => new Story().operation(call(1, 'refused')).stormy().rest().end(),
    /Only 0 calls/,
  ],
  ['without faults', () => new Story().rest().end(), /no fault/],
])('doubts a run %s', (_, tell, doubt) => {
  expect(checkRun(tell().run).doubts).toContainEqual(expect.stringMatching(doubt));
});

it('measures the time from the last fault to the end of the last transitional state', () => {
  const story = given().suspend('a').place('a');
  const start = story.now;
  story.tick(490);
  const { history, log } = story.event('a', 'ActorResumed').rest({ start }).run;
  expect(settlingMs(log, history.at(-1) as Rest)).toBe(500);
});
