import { Redis } from 'ioredis';
import { Client } from 'pg';
import { ActorState } from '#protocol';
import {
  eventually,
  Installation,
  ref,
  refusalOf,
  sandboxProcesses,
  startServers,
  type TestServers,
} from '#test-harness';

const site = new Installation();
let servers: TestServers<'postgres' | 'redis'>;
let options: { args: string[]; env: NodeJS.ProcessEnv };

beforeAll(async () => {
  servers = await startServers(['postgres', 'redis']);
  options = {
    args: ['--postgres-url', servers.postgres, '--redis-url', servers.redis, '--slots', '2'],
    env: { TORPOR_LEASE_SECONDS: '6' },
  };
  await site.start(options);
  await site.readyTemplate('workbench');
});
afterEach(() => site.deleteActors());
afterAll(async () => {
  await site.stop();
  await servers?.stop();
});

async function emptyPostgresAndRedis() {
  const url = new URL(servers.postgres);
  url.pathname = '/postgres';
  const postgres = new Client(url.href);
  await postgres.connect();
  await postgres.query('drop database torpor with (force)');
  await postgres.end();
  const redis = new Redis(servers.redis);
  await redis.flushall();
  redis.disconnect();
}

async function allLists() {
  const { control } = site.api;
  const { workers } = await control.listWorkers({});
  return {
    atespaces: await control.listAtespaces({}),
    templates: await control.listActorTemplates({}),
    actors: await control.listActors({}),
    // A worker's version rises as it leaves and joins.
    workers: workers.map(({ metadata, ...rest }) => ({ uid: metadata?.uid, ...rest })),
  };
}

const workerOf = async (actor: string) =>
  `${(await site.getActor(actor)).status?.workerAssignment?.worker?.name}`;
const pidOf = (worker: string) =>
  Number(site.torpor.connection().pids.worker?.[Number(worker.slice('worker-'.length))]);

it('rebuilds Postgres and Redis from the log after a restart', async () => {
  for (const name of ['asleep', 'fresh', 'deleted']) await site.createActor(name);
  await site.count('asleep');
  await site.api.control.suspendActor({ actor: ref('asleep') });
  await site.api.control.deleteActor({ actor: ref('deleted') });
  const before = await allLists();
  expect(before.actors.actors).toHaveLength(2);

  await site.stop();
  await emptyPostgresAndRedis();
  await site.start({ ...options, data: site.torpor.data });

  expect(await allLists()).toEqual(before);
  expect(await site.count('asleep')).toEqual({ memory: 2, file: 2 });
  expect(await site.count('fresh')).toEqual({ memory: 1, file: 1 });
});

it('rebuilds them while it runs, and books no slot twice', async () => {
  for (const name of ['a', 'b', 'c', 'd', 'e']) await site.createActor(name);
  for (const name of ['a', 'b', 'c']) await site.api.control.resumeActor({ actor: ref(name) });
  const before = await allLists();
  await emptyPostgresAndRedis();

  expect(await allLists()).toEqual(before);
  await site.api.control.resumeActor({ actor: ref('d') });
  expect(await refusalOf(site.api.control.resumeActor({ actor: ref('e') }))).toMatchObject({
    code: 'RESOURCE_EXHAUSTED',
  });
  expect(await site.eventsOf('e')).toEqual(['ActorReserved', 'ActorCreated']);
});

it('suspends running and paused actors when it stops', async () => {
  for (const name of ['running', 'paused']) {
    await site.createActor(name);
    await site.count(name);
  }
  await site.api.control.pauseActor({ actor: ref('paused') });
  await site.restart();

  for (const name of ['running', 'paused']) {
    expect(await site.stateOf(name)).toBe('SUSPENDED');
    expect(await site.count(name)).toEqual({ memory: 2, file: 2 });
  }
});

it('finishes an operation whose service was killed in the middle of it', async () => {
  await site.createActor('a');
  const { outgoing, response } = site.open('a', { path: '/echo', method: 'POST' });
  response.then((answer) => answer.on('error', () => {}).resume());
  outgoing.write('holds the suspend back');
  await response;
  const suspend = refusalOf(site.api.control.suspendActor({ actor: ref('a') }));
  await site.untilState('a', 'SUSPENDING');
  process.kill(Number(site.torpor.connection().pids['actor-workflows']?.[0]), 'SIGKILL');

  expect(await suspend).toMatchObject({ code: 'UNAVAILABLE' });
  await site.untilState('a', 'SUSPENDED');
  expect(await eventually(() => site.count('a'))).toEqual({ memory: 1, file: 1 });
});

it('crashes the running actors of a worker that is killed, and keeps its paused ones', async () => {
  for (const name of ['running', 'paused']) {
    const workerSelector = { matchLabels: { 'torpor/worker': 'worker-0' } };
    await site.api.control.createActor({
      actor: { metadata: ref(name), actorTemplate: ref('workbench'), workerSelector },
    });
    await site.count(name);
  }
  await site.api.control.pauseActor({ actor: ref('paused') });
  process.kill(pidOf('worker-0'), 'SIGKILL');

  await site.untilState('running', 'CRASHED');
  expect((await site.getActor('running')).status?.crash?.message).toContain('"worker-0"');
  await eventually(() => expect(sandboxProcesses(site.torpor.data)).toEqual([]));
  expect(await site.count('paused')).toEqual({ memory: 2, file: 2 });
});

it('gives up a worker that falls silent, which destroys its sandboxes when it returns', async () => {
  await site.createActor('a');
  await site.count('a');
  await site.api.control.suspendActor({ actor: ref('a') });
  await site.count('a');
  const silent = await workerOf('a');
  const oldCopy = sandboxProcesses(site.torpor.data);
  process.kill(pidOf(silent), 'SIGSTOP');
  try {
    await site.untilState('a', 'CRASHED');
    await site.api.control.revertActor({ actor: ref('a') });
    expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
    expect(await workerOf('a')).not.toBe(silent);
  } finally {
    process.kill(pidOf(silent), 'SIGCONT');
  }

  await eventually(() =>
    expect(sandboxProcesses(site.torpor.data).filter((pid) => oldCopy.includes(pid))).toEqual([]),
  );
  await eventually(async () => {
    expect((await site.api.control.getWorker({ worker: { name: silent } })).status?.capacity?.actors).toBe(2);
  });
  expect((await site.getActor('a')).status?.state).toBe(ActorState.RUNNING);
});
