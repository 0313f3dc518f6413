import { text } from 'node:stream/consumers';
import fc from 'fast-check';
import { eventually, ref, refusalOf, sandboxProcesses, useInstallation } from '#test-harness';

const site = useInstallation({
  args: ['--workers', '1', '--slots', '2'],
});
afterEach(() => site.deleteActors());

const upTo = (count: number) => Array.from({ length: count }, (_, index) => index + 1);
const ascending = (numbers: number[]) => numbers.toSorted((a, b) => a - b);

it('keeps exact counts for 20 actors on 2 slots, called in random order', async () => {
  const names = upTo(20).map((number) => `many-${number}`);
  for (const name of names) await site.createActor(name);
  const calls = [...names, ...names, ...names];
  const [order = []] = fc.sample(fc.shuffledSubarray(calls, { minLength: calls.length }), {
    seed: 20,
    numRuns: 1,
  });

  const answers = new Map(names.map((name) => [name, [] as number[]]));
  const caller = async () => {
    for (let name = order.pop(); name; name = order.pop()) {
      const { memory, file } = await site.count(name);
      expect(file).toBe(memory);
      answers.get(name)?.push(memory);
    }
  };
  await Promise.all(upTo(4).map(caller));

  expect([...answers.values()].map(ascending)).toEqual(names.map(() => [1, 2, 3]));
  const { actors } = await site.api.control.listActors({});
  expect(actors.filter(({ status }) => status?.workerAssignment).length).toBeLessThanOrEqual(2);
}, 240_000);

it('answers 200 simultaneous requests to a sleeper with one restore', async () => {
  await site.createActor('popular');
  await site.api.control.resumeActor({ actor: ref('popular') });
  await site.api.control.suspendActor({ actor: ref('popular') });
  const before = (await site.eventsOf('popular')).length;

  const answers = await Promise.all(upTo(200).map(() => site.count('popular')));

  expect(ascending(answers.map(({ memory }) => memory))).toEqual(upTo(200));
  expect((await site.eventsOf('popular')).slice(before)).toEqual(['ActorResumeStarted', 'ActorResumed']);
});

it('answers and counts once each request that races a suspend', async () => {
  await site.createActor('racer');
  const answers = [(await site.count('racer')).memory];
  let suspends = 0;
  const caller = async () => {
    while (suspends < 5) answers.push((await site.count('racer')).memory);
  };
  const suspender = async () => {
    for (; suspends < 5; suspends++) {
      // Only once an answer has come since, so that each suspend meets traffic.
      const seen = answers.length;
      await eventually(() => expect(answers.length).toBeGreaterThan(seen + 3));
      await site.api.control.suspendActor({ actor: ref('racer') });
    }
  };
  await Promise.all([caller(), caller(), caller(), suspender()]);

  expect(ascending(answers)).toEqual(upTo(answers.length));
  expect(await site.count('racer')).toEqual({ memory: answers.length + 1, file: answers.length + 1 });
  expect((await site.eventsOf('racer')).filter((type) => type === 'ActorSuspended')).toHaveLength(5);
});

it('lets a request in flight finish before a suspend captures the actor', async () => {
  await site.createActor('talker');
  const { outgoing, response } = site.open('talker', { path: '/echo', method: 'POST' });
  outgoing.write('before, ');
  const answer = await response;
  const suspend = site.api.control.suspendActor({ actor: ref('talker') });
  await site.untilState('talker', 'SUSPENDING');

  expect(await refusalOf(site.api.control.pauseActor({ actor: ref('talker') }))).toMatchObject({
    code: 'ABORTED',
  });
  expect(await refusalOf(site.api.control.resumeActor({ actor: ref('talker') }))).toMatchObject({
    code: 'ABORTED',
  });
  const joiner = site.api.control.suspendActor({ actor: ref('talker') });
  outgoing.end('after');

  expect(await text(answer)).toBe('before, after');
  expect((await joiner).actor).toEqual((await suspend).actor);
  expect(sandboxProcesses(site.torpor.data)).toEqual([]);
});

it('evicts the actor that has been idle longest, and never one that was resumed by command', async () => {
  for (const name of ['old', 'recent', 'pinned', 'other', 'late']) await site.createActor(name);
  await site.count('old');
  await site.count('recent');
  await site.api.control.resumeActor({ actor: ref('pinned') });
  // Its slot is free before its upload is over.
  await site.untilState('old', 'SUSPENDED');
  expect(await site.stateOf('recent')).toBe('RUNNING');

  await site.api.control.resumeActor({ actor: ref('other') });
  await site.untilState('recent', 'SUSPENDED');
  expect(await site.stateOf('pinned')).toBe('RUNNING');

  const before = await site.getActor('late');
  expect(await refusalOf(site.api.control.resumeActor({ actor: ref('late') }))).toMatchObject({
    code: 'RESOURCE_EXHAUSTED',
    message: expect.stringContaining('kept awake'),
  });
  expect(await site.call('late')).toMatchObject({ status: 503, headers: { 'retry-after': '1' } });
  expect(await site.getActor('late')).toEqual(before);
});

it('does not evict an actor in the middle of a long request', async () => {
  for (const name of ['pinned', 'talker', 'waiter']) await site.createActor(name);
  await site.api.control.resumeActor({ actor: ref('pinned') });
  const { outgoing, response } = site.open('talker', { path: '/echo', method: 'POST' });
  outgoing.write('still ');
  const answer = await response;
  const waiting = site.count('waiter');
  // A refused request takes seconds, which gives the scheduler every chance to evict.
  await site.api.control.createActor({
    actor: {
      metadata: ref('nowhere'),
      actorTemplate: ref('workbench'),
      workerSelector: { matchLabels: { no: 'such' } },
    },
  });
  expect(await site.call('nowhere')).toMatchObject({ status: 503 });
  expect(await site.stateOf('waiter')).toBe('SUSPENDED');

  outgoing.end('here');
  expect(await text(answer)).toBe('still here');
  expect(await waiting).toEqual({ memory: 1, file: 1 });
});
