import { Redis } from 'ioredis';
import { Client } from 'pg';
import { eventually, Installation, ref, refusalOf, startServers, type TestServers } from '#test-harness';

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
