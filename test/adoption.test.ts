import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { workerAddress } from '#messaging';
import { AgentService } from '#protocol';
import {
  eventually,
  processesOf,
  ref,
  refusalOf,
  sandboxProcesses,
  temporaryDirectory,
  useInstallation,
  whileStopped,
} from '#test-harness';

// The lease is long, so that a slow restart does not outlast it.
const site = useInstallation({ env: { TORPOR_LEASE_SECONDS: '60' } });
const { crashOf, createActorOn, leaseOf, pidOf, spawnLike, whileDown, withBus, workerOf } = processesOf(site);
afterEach(() => site.deleteActors());

const inWorker = (...path: string[]) => join(site.torpor.data, 'workers/worker-0', ...path);
const agent = AgentService.method;
const toWorker = { to: workerAddress('worker-0'), patienceMs: 60_000 };
const hosted = async (name: string) => {
  const { sandboxes } = await withBus((bus) => bus.call(agent.inspect, {}, toWorker));
  return sandboxes.find(({ actor }) => actor?.name === name);
};
const setIdle = (name: string, idle: object) =>
  site.api.settings.applyActorSettings({ settings: { metadata: ref(name), idle } });
const sandboxIds = () => readdirSync(inWorker('sandboxes/sandboxes'));

async function countOn(worker: string, name: string) {
  const { metadata } = await createActorOn(worker, name);
  await site.count(name);
  return `${metadata?.uid}`;
}

function expectNothingLeft() {
  expect(sandboxProcesses(site.torpor.data)).toEqual([]);
  expect([...sandboxIds(), ...readdirSync(inWorker('actors'))]).toEqual([]);
  expect(readdirSync(inWorker('handover')).sort()).toEqual(['endings.jsonl', 'lease.json']);
  expect(readFileSync('/proc/self/mountinfo', 'utf8')).not.toContain(site.torpor.data);
}

describe('a worker that is killed and started again', () => {
  it('goes on under its lease with the actors that it had', async () => {
    await countOn('worker-0', 'doomed');
    const doomed = sandboxProcesses(site.torpor.data);
    const [, , gone] = await Promise.all(
      ['running', 'frozen', 'gone', 'paused'].map((name) => countOn('worker-0', name)),
    );
    await site.api.control.deleteActor({ actor: ref('gone'), anyState: true });
    await site.api.control.pauseActor({ actor: ref('paused') });
    await setIdle('frozen', { freezeAfter: '1s' });
    await eventually(async () => expect(await hosted('frozen')).toMatchObject({ frozen: true }));
    const lease = await leaseOf('worker-0');

    await whileDown('worker-0', 'SIGKILL', async () => {
      for (const pid of doomed) process.kill(pid, 'SIGKILL');
    });

    expect(await hosted('frozen')).toMatchObject({ phase: 'running', frozen: true });
    for (const name of ['running', 'frozen', 'paused'])
      expect(await eventually(() => site.count(name))).toEqual({ memory: 2, file: 2 });
    await eventually(async () => expect(await hosted('frozen')).toMatchObject({ frozen: true }));
    expect(await crashOf('doomed')).toContain('Its sandbox died');
    expect(await leaseOf('worker-0')).toEqual(lease);
    const lateStart = { actor: { ...ref('gone'), uid: gone }, epoch: 1, leaseId: lease.id, idle: {} };
    expect(await withBus((bus) => bus.call(agent.start, lateStart, toWorker))).toMatchObject({
      refusal: { message: 'That placement of the actor has ended.' },
    });

    await site.api.control.suspendActor({ actor: ref('running') });
    expect(await site.count('running')).toEqual({ memory: 3, file: 3 });
    await site.deleteActors();
    await eventually(expectNothingLeft);
  });

  it('repeats the start and the capture that it was in the middle of', async () => {
    const saving = await countOn('worker-0', 'saving');
    await countOn('worker-0', 'starting');
    await site.api.control.suspendActor({ actor: ref('starting') });
    const pid = pidOf('worker-0');
    const verbs = Promise.all([
      site.api.control.suspendActor({ actor: ref('saving') }),
      site.api.control.resumeActor({ actor: ref('starting') }),
    ]);
    const isMidway = () =>
      existsSync(inWorker('actors', `${saving}-1`, 'checkpoint')) || sandboxIds().length !== 1;
    while (!isMidway()) await new Promise(setImmediate);
    process.kill(pid, 'SIGKILL');

    await verbs;
    for (const name of ['saving', 'starting']) expect(await site.count(name)).toEqual({ memory: 2, file: 2 });
    expect(sandboxIds()).toHaveLength(2);
  });

  it('takes a new lease, and crashes its running actors, if what it left cannot be read', async () => {
    await countOn('worker-0', 'a');
    await whileDown('worker-0', 'SIGKILL', async () =>
      writeFileSync(inWorker('handover/endings.jsonl'), '["half'),
    );
    expect(await crashOf('a')).toContain('"worker-0" was restarted');
    expectNothingLeft();
  });
});

it('crashes an actor that runs out of memory, names the limit, and leaves nothing of it', async () => {
  const resources = { limits: [{ name: 'memory', quantity: '128Mi' }] };
  await site.readyTemplate('small', { resources });
  await createActorOn('worker-0', 'hog', 'small');
  await site.count('hog');
  const [id = ''] = sandboxIds();
  const record = inWorker('sandboxes/sandboxes', id, 'cgroup.json');
  // Where limits cannot be enforced the worker says so, and there is no more to see.
  if (!existsSync(record))
    return expect(readFileSync(join(site.torpor.data, 'logs/worker-0.log'), 'utf8')).toContain(
      'not enforced',
    );
  const cgroup = join(JSON.parse(readFileSync(record, 'utf8')).memory, `torpor-${id}`);
  await countOn('worker-0', 'neighbour');
  await whileDown('worker-0', 'SIGKILL', async () => expect(existsSync(cgroup)).toBe(true));
  await eventually(() => site.count('hog'));

  await expect(site.run('hog', 'Buffer.alloc(2 ** 29, 1).length')).rejects.toThrow();
  expect(await crashOf('hog')).toContain('over its memory limit of 128 MiB');
  expect(existsSync(cgroup)).toBe(false);
  expect(await site.count('neighbour')).toEqual({ memory: 2, file: 2 });
  await site.deleteActors();
  await eventually(expectNothingLeft);
});

describe('a worker that is told to stop', () => {
  it('has its actors suspended, and another worker counts on', async () => {
    await site.createActor('a');
    for (let count = 1; count <= 7; count++) await site.count('a');
    const first = await workerOf('a');
    await whileDown(first, 'SIGTERM', async () => {
      expect(await site.count('a')).toEqual({ memory: 8, file: 8 });
      expect(await workerOf('a')).not.toBe(first);
    });
    await eventually(async () => expect(await leaseOf(first)).toBeDefined());
  });

  it('destroys at its deadline what it could not have saved, and leaves no actor waiting for it', async () => {
    const directory = temporaryDirectory();
    const worker = spawnLike('worker', 'worker-0', {
      TORPOR_WORKER_NAME: 'hasty',
      // NATS has no user of that name, and worker-0's is for worker-0 alone.
      TORPOR_NATS_URL: site.torpor.connection().nats,
      TORPOR_WORKER_DIRECTORY: join(directory, 'workers'),
      TORPOR_WORKER_STOP_SECONDS: '1',
    });
    try {
      await worker.ready();
      await Promise.all(['a', 'paused'].map((name) => countOn('hasty', name)));
      await site.api.control.pauseActor({ actor: ref('paused') });
      await whileStopped([pidOf('actor-workflows')], async () => {
        void worker.stop();
        await eventually(() => expect(sandboxProcesses(directory)).toEqual([]));
      });
    } finally {
      expect((await worker.stop()).printed).toContain('within 1 s (TORPOR_WORKER_STOP_SECONDS)');
    }
    expect(await crashOf('a')).toContain('stopped before the actor could be saved');
    expect(await refusalOf(site.api.control.suspendActor({ actor: ref('paused') }))).toMatchObject({
      message: expect.stringContaining('"hasty" is not running'),
    });
    expect(await site.stateOf('paused')).toBe('PAUSED');
    const { stdout } = await site.torpor.cli('get', 'workers');
    expect(stdout.match(/^\S+(?= +ACTIVE,NO_AGENT)/gm)).toEqual(['hasty']);
  });
});

describe('a worker refuses to start', () => {
  it('on the directory of one that runs', async () => {
    const printed = expect.stringContaining(`(pid ${pidOf('worker-0')})`);
    expect(await spawnLike('worker', 'worker-0').ended).toEqual({ code: 1, printed });
  });

  it('without cgroups, unless it is told to', async () => {
    const variables = { TORPOR_WORKER_DIRECTORY: temporaryDirectory(), TORPOR_WORKER_ALLOW_UNLIMITED: '' };
    const hideCgroups = [
      'unshare',
      '-rm',
      'sh',
      '-c',
      'mount -t tmpfs -o ro none /sys/fs/cgroup && exec "$@"',
      'sh',
    ];
    const printed = expect.stringMatching(/not enforced.*TORPOR_WORKER_ALLOW_UNLIMITED=true/);
    expect(await spawnLike('worker', 'worker-0', variables, hideCgroups).ended).toEqual({ code: 1, printed });
  });
});
