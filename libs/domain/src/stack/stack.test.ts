import { create } from '@bufbuild/protobuf';
import fc from 'fast-check';
import * as pb from '#protocol';
import { ActorState } from '#protocol';
import { lineOfStep, SimulatedStack } from '#test-harness';
import { memberPart, rolledBack, scaled, stacks } from './index.js';

const { RUNNING } = ActorState;
const boom = { code: 'INTERNAL', reason: 'BOOM', message: 'It broke.' } as const;

const coders = (template: string, more = {}, replicas = 3) => ({
  roles: [{ name: 'coder', template, replicas }],
  ...more,
});
const team = {
  roles: [
    { name: 'coder', template: 'v1', replicas: 2, startsAfter: ['planner'] },
    { name: 'planner', template: 'v1' },
  ],
  secrets: [{ name: 'key', generate: ['token'] }],
  configMaps: [{ name: 'prompts', data: { greeting: 'hi' } }],
  volumes: [{ name: 'notes', capacity: '1Gi' }],
  timers: [{ name: 'tick', role: 'planner', cron: '@daily' }],
};

function rolledOut(document) {
  const stack = new SimulatedStack();
  stack.apply(document);
  stack.settle();
  return stack;
}
const replacing = (...rounds: number[][]) =>
  rounds.map((round) => round.map((index) => `replace actor team-coder-${index}`));
const scale = (stack, request) =>
  stack.revise(scaled(stack.record, create(pb.ScaleStackRequestSchema, request)));

describe('a plan', () => {
  it('makes each thing after what it needs, and deletes in the reverse order', () => {
    const stack = new SimulatedStack();
    stack.apply(team);
    expect(stack.settle()).toEqual([
      ['create secret team-key'],
      ['create configmap team-prompts'],
      ['create volume team-notes'],
      ['create actor team-planner-0'],
      ['create actor team-coder-0', 'create actor team-coder-1'],
      ['create timer team-tick-0'],
    ]);
    expect(stack.status).toMatchObject({ phase: 'READY', revision: 1, rolledOutRevision: 1 });
    stack.commit(stacks.startDeletion(stack.record, []));
    expect(stack.plan().steps.map(lineOfStep)).toEqual([
      'delete timer team-tick-0',
      'delete actor team-coder-1',
      'delete actor team-coder-0',
      'delete actor team-planner-0',
      'delete volume team-notes',
      'delete configmap team-prompts',
      'delete secret team-key',
    ]);
  });

  it('says that memory is lost only of members that have any', () => {
    const stack = rolledOut(coders('v1'));
    for (const name of ['team-coder-0', 'team-coder-2']) stack.setMember(name, { epoch: 1 });
    stack.apply(coders('v2', {}, 2));
    expect(stack.plan().steps.map((step) => [lineOfStep(step), step.loss])).toEqual([
      ['replace actor team-coder-0', 'memory, and all files outside durable directories'],
      ['replace actor team-coder-1', ''],
      ['delete actor team-coder-2', 'memory, files and points'],
    ]);
  });

  it.each([
    [['token', 'pin'], ''],
    [['pin'], 'the values of 1 of its keys'],
  ])('says whether a secret loses values, if its keys become %j', (generate, loss) => {
    const stack = rolledOut(team);
    stack.apply({ ...team, secrets: [{ name: 'key', generate }] });
    expect(stack.plan().steps).toMatchObject([{ name: 'team-key', loss }]);
  });

  it('grows a group in ratio, and gives each replica its own secret under one directory', () => {
    const roles = [
      { name: 'a', template: 'v1', settings: { secrets: [{ name: 'key' }] } },
      { name: 'b', template: 'v1', replicas: 2 },
    ];
    const stack = rolledOut({
      roles,
      secrets: team.secrets,
      scalingGroups: [{ name: 'pair', roles: ['a', 'b'] }],
    });
    scale(stack, { target: 'pair', replicas: 2 });
    expect(stack.settle().flat()).toEqual(['a-1', 'b-2', 'b-3'].map((name) => `create actor team-${name}`));
    expect(() => scale(stack, { target: 'a', replicas: 5 })).toThrow('Scale its group "pair"');
    scale(stack, { replicas: 2 });
    stack.settle();
    expect(stack.members.size).toBe(12);
    expect(stack.members.get('team-r1-a-0').settings.secrets).toMatchObject([
      { name: 'team-r1-key', directory: 'key' },
    ]);
  });

  it('halts at a name that is not its own, before any step', () => {
    const stack = rolledOut(coders('v1'));
    stack.setMember('team-coder-1', { stack: undefined });
    stack.apply(coders('v2'));
    expect(stack.settle()).toEqual([]);
    expect(stack.status).toMatchObject({ phase: 'HALTED', halt: { reason: 'NAME_TAKEN' } });
  });
});

describe('revisions', () => {
  it('are not made by the same spec, however it is spelt', () => {
    const stack = rolledOut({ roles: [{ name: 'coder', template: 'v1' }] });
    expect(stack.apply(coders('v1', { replicas: 1, rollout: { maxUnavailable: 1 } }, 1))).toBe(false);
  });

  it('are kept ten deep, and an undo is a new one', () => {
    const stack = new SimulatedStack();
    for (let replicas = 1; replicas <= 12; replicas++) stack.apply(coders('v1', {}, replicas));
    expect(() => rolledBack(stack.record, 2)).toThrow(
      'has no revision 2. It keeps 12, 11, 10, 9, 8, 7, 6, 5, 4, 3.',
    );
    stack.revise(rolledBack(stack.record, 3));
    stack.settle();
    expect([stack.status.revision, stack.members.size]).toEqual([13, 3]);
  });

  it('wait for every stack that they depend on', () => {
    const stack = new SimulatedStack();
    stack.apply(coders('v1', { dependsOn: ['db', 'queue'] }));
    stack.unready = ['queue'];
    expect(stack.settle()).toEqual([]);
    expect(stack.status).toMatchObject({ phase: 'WAITING', message: 'Waiting for queue to be READY.' });
    stack.unready = [];
    expect(stack.settle()).toHaveLength(1);
  });

  it('scale in steps, an interval apart, and from the last member down', () => {
    const stack = rolledOut(coders('v1', {}, 5));
    scale(stack, { target: 'coder', replicas: 0, pace: { step: 2, intervalSeconds: 60 } });
    expect(stack.settle().map((round) => round.map((line) => line.at(-1)).join())).toEqual([
      '4,3',
      '2,1',
      '0',
    ]);
    expect(Math.round(stack.nowMs / 1000)).toBe(120);
  });
});

describe('a rollout', () => {
  it('replaces a bounded number at once, the awake first, and boots no sleeper', () => {
    const stack = rolledOut(coders('v1', {}, 5));
    stack.setMember('team-coder-3', { state: RUNNING });
    stack.apply(coders('v2', { rollout: { maxUnavailable: 2 } }, 5));
    expect(stack.settle()).toEqual(replacing([3], [0, 1], [2, 4]));
    expect(stack.provers).toEqual(['team-coder-3']);
  });

  it.each([
    ['has a golden snapshot', { goldenTag: {} }, false, []],
    ['has one, but a canary is asked for', { goldenTag: {} }, true, ['team-coder-0']],
    ['failed its golden build', { errorMessage: 'It crashed.' }, false, ['team-coder-0']],
    ['never ends its golden build', undefined, false, ['team-coder-0']],
  ])('boots one sleeper at most, if the template %s', (_, golden, canary, provers) => {
    const stack = rolledOut(coders('v1'));
    stack.template('v2').golden = golden;
    stack.apply(coders('v2', { rollout: { canary } }));
    expect(stack.settle()).toEqual(replacing([0], [1], [2]));
    expect(stack.provers).toEqual(provers);
    expect(stack.nowMs > 120_000).toBe(!golden);
  });

  it('halts at the first member that fails, prunes nothing, and goes on when it is told to', () => {
    const stack = rolledOut(coders('v1'));
    stack.sabotage = ({ name }) => (name === 'team-coder-0' ? { halt: boom } : undefined);
    stack.apply(coders('v2', {}, 2));
    expect(stack.settle()).toEqual(replacing([0]));
    expect(stack.status).toMatchObject({ phase: 'HALTED', message: 'It broke.', rolledOutRevision: 1 });
    stack.sabotage = () => undefined;
    expect(stack.settle()).toEqual([]);
    stack.goOn();
    expect(stack.settle()).toEqual([...replacing([0], [1]), ['delete actor team-coder-2']]);
  });

  it('never shows the counts of the revision before', () => {
    const stack = rolledOut(coders('v1'));
    stack.apply(coders('v2'));
    expect(stack.status.roles).toEqual([]);
    stack.beginEvaluation()();
    stack.beginEvaluation();
    expect(stack.status.roles).toMatchObject([{ wanted: 3, updated: 1 }]);
  });

  it('takes up a replacement that was begun, and remembers that the member was awake', () => {
    const stack = rolledOut(coders('v1'));
    stack.setMember('team-coder-2', { state: RUNNING });
    stack.apply(coders('v2'));
    stack.beginEvaluation();
    stack.setMember('team-coder-2', { state: ActorState.SUSPENDED });
    expect(stack.settle()).toEqual(replacing([2], [0], [1]));
    expect(stack.provers).toEqual(['team-coder-2']);
  });

  it('is not halted by the failure of a revision that has been overtaken', () => {
    const stack = rolledOut(coders('v1'));
    stack.apply(coders('v2'));
    const end = stack.beginEvaluation();
    stack.apply(coders('v3'));
    stack.sabotage = ({ wanted }) => (wanted.body.template.name === 'v2' ? { halt: boom } : undefined);
    end();
    stack.settle();
    expect(stack.status).toMatchObject({ phase: 'READY', rolledOutRevision: 3 });
  });

  it.each([
    ['fails', { failure: boom }, 4, 'BOOM'],
    ['changes nothing', 'ignored', 9, 'NOT_SETTLING'],
  ])('gives up on a step that %s', (_, sabotage, tries, reason) => {
    const stack = new SimulatedStack();
    stack.sabotage = () => sabotage;
    stack.apply(team);
    expect(stack.settle()).toEqual(Array(tries).fill(['create secret team-key']));
    expect(stack.status).toMatchObject({ phase: 'HALTED', halt: { reason } });
  });
});

describe('a crashed member', () => {
  const crashAndSettle = (stack) => {
    const before = stack.nowMs;
    stack.crash('team-coder-0');
    return stack.settle().length > 0 ? Math.round((stack.nowMs - before) / 1000) : 'lost';
  };

  it('is recovered three times, ever later, and again after a quiet time', () => {
    const stack = rolledOut(coders('v1'));
    expect([1, 2, 3].map(() => crashAndSettle(stack))).toEqual([1, 2, 4]);
    stack.nowMs += 600_000;
    expect([1, 2, 3, 4].map(() => crashAndSettle(stack))).toEqual([1, 2, 4, 'lost']);
    expect(stack.status).toMatchObject({
      phase: 'DEGRADED',
      message: expect.stringContaining('has 2 of the 3'),
    });
  });

  it('hands its count on to the actor that takes its place', () => {
    const stack = rolledOut(coders('v1', { maxRecoveries: 1 }));
    crashAndSettle(stack);
    stack.members.delete('team-coder-0');
    stack.settle();
    expect(crashAndSettle(stack)).toBe('lost');
  });

  it('leaves the stack READY while its role has its minimum', () => {
    const stack = rolledOut({
      roles: [{ name: 'coder', template: 'v1', replicas: 2, minAvailable: 1 }],
      maxRecoveries: 0,
    });
    crashAndSettle(stack);
    expect(stack.status).toMatchObject({
      phase: 'READY',
      message: expect.stringContaining('not recovered: team-coder-0'),
    });
  });

  it('is not tried for ever by a stack that has halted', () => {
    const stack = rolledOut(coders('v1'));
    stack.sabotage = () => ({ failure: boom });
    stack.apply(coders('v2'));
    stack.settle();
    stack.crash('team-coder-1');
    expect(stack.settle()).toEqual(Array(4).fill(['recover actor team-coder-1']));
  });
});

it('reaches a fixed point from any mix of revisions, drift and interruptions, and touches nothing foreign', () => {
  const names = ['a', 'b', 'c', 'd'];
  const some = (make) => fc.subarray(names).chain((chosen) => fc.tuple(...chosen.map(make)));
  const optional = (value) => fc.option(value, { nil: undefined });
  const documents = fc.subarray(names, { minLength: 1 }).chain((roles) => {
    const roleOf = (name, index) =>
      fc.record({
        name: fc.constant(name),
        template: fc.constantFrom('v1', 'v2', 'v3'),
        replicas: fc.nat(3),
        startsAfter: fc.subarray(roles.slice(0, index)),
        labels: fc.constantFrom({}, { tier: 'gold' }),
        settings: fc.constantFrom(undefined, {}, { port: 81 }, { secrets: [{ name: 'a' }] }),
        egress: fc.constantFrom(undefined, {}, { rules: [{ http: { hostnames: ['example.com'] } }] }),
      });
    const named = (fields) => some((name) => fc.record({ name: fc.constant(name), ...fields }));
    const group = {
      name: fc.constant('g'),
      roles: fc.subarray(roles, { minLength: 1 }),
      replicas: fc.nat(2),
    };
    return fc.record({
      roles: fc.tuple(...roles.map(roleOf)),
      replicas: optional(fc.nat(2)),
      scalingGroups: fc.array(fc.record(group), { maxLength: 1 }),
      secrets: named({ generate: fc.shuffledSubarray(names, { minLength: 1 }) }),
      configMaps: named({
        data: fc.dictionary(fc.constantFrom(...names), fc.constantFrom('x', 'y'), { minKeys: 1 }),
      }),
      volumes: named({ capacity: fc.constantFrom('1Gi', '2Gi') }),
      timers: named({ role: fc.constantFrom(...roles), cron: fc.constantFrom('@daily', '@hourly') }),
      rollout: fc.record({ maxUnavailable: fc.nat(3), canary: fc.boolean() }),
    });
  });
  const mishaps = fc.array(
    fc.tuple(fc.constantFrom('evaluate', 'die', 'delete', 'crash', 'wake', 'edit'), fc.nat()),
    { maxLength: 20 },
  );
  const history = fc.array(fc.tuple(documents, mishaps), { minLength: 1, maxLength: 3 });

  const property = fc.property(history, (revisions) => {
    const stack = new SimulatedStack();
    const stranger = create(pb.ActorRecordSchema, {
      metadata: { name: 'team-a-9' },
      stack: { uid: 'other' },
    });
    for (const all of stack.found.values()) all.set('team-a-9', stranger);
    const owned = (part) => [...stack.found.get(part).keys()].filter((name) => name !== 'team-a-9');
    for (const [document, happenings] of revisions) {
      stack.apply(JSON.parse(JSON.stringify(document)));
      for (const [what, dice] of happenings) {
        const pick = (items) => items[dice % items.length];
        const [part, member] = [pick([...stack.found.keys()]), pick(owned(memberPart))];
        if (what === 'evaluate') stack.beginEvaluation()();
        if (what === 'die') stack.beginEvaluation();
        if (what === 'delete') stack.found.get(part).delete(pick(owned(part)));
        if (what === 'crash' && member) stack.crash(member);
        if (what === 'wake' && member) stack.setMember(member, { state: RUNNING });
        if (what === 'edit' && member) stack.setMember(member, { labels: {}, settings: undefined });
      }
    }
    stack.goOn();
    stack.settle();

    const [{ roles, replicas = 1, scalingGroups }] = revisions.at(-1);
    const factorOf = ({ name }) => scalingGroups.find((group) => group.roles.includes(name))?.replicas ?? 1;
    const expected = roles.flatMap((role) =>
      Array(replicas * role.replicas * factorOf(role)).fill(`${role.name} ${role.template}`),
    );
    const actual = owned(memberPart).map((name) => stack.members.get(name));
    expect(actual.map((actor) => `${actor.stack.role} ${actor.template.metadata.name}`).sort()).toEqual(
      expected,
    );
    expect(stack.plan()).toEqual({ steps: [], faults: [] });
    expect(stack.status.phase).toBe('READY');
    expect(stack.settle()).toEqual([]);
    for (const all of stack.found.values()) expect(all.get('team-a-9')).toBe(stranger);
  });
  fc.assert(property, { seed: 20_261_229, numRuns: 100 });
});
