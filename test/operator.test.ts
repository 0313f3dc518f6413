import { ActorState } from '#protocol';
import { atespace, eventually, ref, refusalOf, sandboxProcesses, useInstallation } from '#test-harness';

const site = useInstallation({
  args: ['--workers', '2', '--slots', '1'],
  env: { TORPOR_CAPTURE_RETRY_SECONDS: '1' },
});
afterEach(() => site.deleteActors());

const actor = ref('a');
const settle = (settings: object) =>
  site.api.settings.applyActorSettings({ settings: { metadata: actor, ...settings } });
const describeActor = (name = 'a') => site.api.operator.describeActor({ actor: ref(name) });
const untilReason = (reason: string, name = 'a') =>
  eventually(async () => expect(await describeActor(name)).toMatchObject({ reason }));
const torpor = async (...words: string[]) => {
  const { code, stdout, stderr } = await site.torpor.cli(...words);
  expect([code, stderr]).toEqual([0, '']);
  return stdout;
};
const countTo = async (last: number) => {
  await site.createActor('a');
  for (let count = 0; count < last; count++) await site.count('a');
};
const crash = async () => {
  await site.call('a', { path: '/exit' });
  await site.untilState('a', 'CRASHED');
};
const makeUncapturable = () =>
  site.run('a', '(globalThis.open = fs.openSync("/data/scratch", "w"), fs.unlinkSync("/data/scratch"))');

it('restarts an actor afresh with its durable directories, whether it spins, sleeps or has crashed', async () => {
  await countTo(2);
  await makeUncapturable();
  await site.run('a', 'void setTimeout(() => { for (;;); }, 100)');
  expect(await torpor('restart', 'actor', 'test/a')).toBe('actor test/a restarted\n');
  expect(await site.count('a')).toEqual({ memory: 1, file: 3 });

  await site.api.control.suspendActor({ actor });
  await site.api.operator.restartActor({ actor });
  expect(await site.count('a')).toEqual({ memory: 1, file: 4 });

  await crash();
  await site.api.operator.restartActor({ actor });
  expect(await site.count('a')).toEqual({ memory: 1, file: 4 });
  await site.api.control.suspendActor({ actor });
  expect(await site.count('a')).toEqual({ memory: 2, file: 5 });
});

it('wakes no actor that is held, or whose atespace is, and tells ingress no more than that', async () => {
  await countTo(1);
  await torpor('hold', 'actor', 'test/a', '--reason', 'a secret matter');
  expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
  await site.api.control.suspendActor({ actor });
  expect(await site.call('a')).toMatchObject({
    status: 503,
    headers: { 'torpor-reason': 'ACTOR_HELD' },
    body: expect.not.stringContaining('secret'),
  });
  expect(await torpor('describe', 'actor', 'test/a')).toMatch(
    /SUSPENDED for \d+s \(HELD\).*a secret matter/s,
  );
  await torpor('release', 'actor', 'test/a');

  await torpor('hold', 'atespace', atespace);
  for (const call of [site.api.control.resumeActor({ actor }), site.api.operator.restartActor({ actor })].map(
    refusalOf,
  ))
    expect(await call).toMatchObject({
      reason: 'ACTOR_HELD',
      message: expect.stringContaining('release atespace test'),
    });
  await site.api.operator.releaseAtespace({ atespace: { name: atespace } });
  expect(await site.count('a')).toEqual({ memory: 3, file: 3 });
});

it('says why an actor is awake, waiting, asleep or crashed', async () => {
  for (const name of ['a', 'b', 'c']) await site.createActor(name);
  await untilReason('NEVER_WOKEN');
  await site.api.control.resumeActor({ actor: ref('b') });
  await untilReason('KEPT_AWAKE', 'b');

  const { outgoing, response } = site.open('a', { path: '/echo', method: 'POST' });
  outgoing.write('.');
  (await response).resume();
  await untilReason('SERVING');
  await eventually(async () =>
    expect((await site.api.operator.describeActor({ actor })).sandbox?.requests).toBe(1),
  );
  outgoing.end();
  await untilReason('IDLE');

  await site.api.control.resumeActor({ actor: ref('c') });
  expect((await describeActor()).explanation).toContain('another actor needed the room');
  await refusalOf(site.api.control.resumeActor({ actor }));
  await untilReason('WAKE_REFUSED');
  expect((await describeActor()).explanation).toContain('kept awake');

  await site.api.control.suspendActor({ actor: ref('c') });
  await crash();
  expect(await torpor('describe', 'actor', 'test/a')).toMatch(
    /\(PROGRAM_EXITED\).*torpor revert actor test\/a.*on purpose/s,
  );
});

it('recovers an actor five times in a row, and again once somebody has reverted it', async () => {
  await countTo(1);
  await site.api.control.suspendActor({ actor });
  await settle({ recover: 'auto' });
  for (let crashes = 0; crashes < 6; crashes++) {
    expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
    await crash();
  }
  expect(await site.call('a')).toMatchObject({ status: 503, headers: { 'torpor-reason': 'ACTOR_CRASHED' } });
  expect(await describeActor()).toMatchObject({
    recoveries: 5,
    explanation: expect.stringContaining('given up'),
  });

  await site.api.control.revertActor({ actor });
  await crash();
  expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
});

it('checkpoints an actor under traffic, loses no request to that, and recovers from the last checkpoint', async () => {
  const checkpoints = async () =>
    (await site.eventsOf('a')).filter((type) => type === 'ActorCheckpointed').length;
  await site.createActor('a');
  await settle({ checkpointEvery: '500ms', recover: 'auto' });
  let count = 0;
  while ((await checkpoints()) < 2) expect(await site.count('a')).toEqual({ memory: ++count, file: count });
  // The first may have been taken before the last count.
  const before = await checkpoints();
  await eventually(async () => expect(await checkpoints()).toBeGreaterThanOrEqual(before + 2));
  await settle({ recover: 'auto' });
  await crash();
  expect(await site.count('a')).toEqual({ memory: count + 1, file: count + 1 });
  expect(await site.eventsOf('a')).not.toContain('ActorSuspendStarted');
});

it('frees the slot of an actor whose capture keeps failing, and keeps its files', async () => {
  await countTo(1);
  await makeUncapturable();
  await settle({ idle: { suspendAfter: '300ms' } });
  await untilReason('CAPTURE_FAILING');
  await untilReason('CAPTURE_FAILED');
  expect(sandboxProcesses(site.torpor.data)).toEqual([]);
  await site.api.control.revertActor({ actor });
  expect(await site.count('a')).toEqual({ memory: 1, file: 2 });
});

// Last, since the worker stays draining.
it('evicts the running and paused actors of a worker, and names one that cannot be saved', async () => {
  const { workers } = await site.api.control.listWorkers({});
  const [worker, other] = workers.map(({ metadata }) => `${metadata?.name}`);
  const label = async (name = '', labels = {}) =>
    site.api.control.updateWorker({
      worker: { ...(await site.api.control.getWorker({ worker: { name } })), labels },
    });
  await label(worker, { here: 'yes' });
  for (const name of ['paused', 'a']) {
    const spec = {
      metadata: ref(name),
      actorTemplate: ref('workbench'),
      workerSelector: { matchLabels: { here: 'yes' } },
    };
    await site.api.control.createActor({ actor: spec });
    await site.count(name);
    if (name === 'paused') await site.api.control.pauseActor({ actor: ref(name) });
  }
  await label(other, { here: 'yes' });
  await makeUncapturable();

  const { code, stderr } = await site.torpor.cli('drain', 'worker', `${worker}`, '--evict');
  expect([code, stderr]).toEqual([1, expect.stringMatching(/^test\/a: .*could not be saved.*still on it/s)]);
  expect([await site.stateOf('paused'), await site.stateOf('a')]).toEqual(['SUSPENDED', 'RUNNING']);

  await site.run('a', 'fs.closeSync(globalThis.open)');
  await torpor('drain', 'worker', `${worker}`, '--evict');
  for (const name of ['a', 'paused']) {
    expect(await site.count(name)).toEqual({ memory: 2, file: 2 });
    expect((await site.getActor(name)).status).toMatchObject({
      state: ActorState.RUNNING,
      workerAssignment: { worker: { name: other } },
    });
  }
});
