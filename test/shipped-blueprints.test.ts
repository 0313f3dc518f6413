import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { StackPhase, Torpor } from '#sdk';
import {
  atespace,
  collect,
  eventually,
  Installation,
  ref,
  refusalOf,
  temporaryDirectory,
} from '#test-harness';
import { ensureToolchain, packageRoot } from '#toolchain';

const site = new Installation();
const examples = join(packageRoot(), 'examples/blueprints');
const names = ['agent-team', 'redis-app'];
let server: ChildProcess;
let torpor: Torpor;

/** As `npm install` would. */
function install(folder: string, manifest = folder) {
  const { dependencies = {} } = JSON.parse(readFileSync(join(manifest, 'package.json'), 'utf8'));
  for (const name of Object.keys(dependencies)) {
    const source = join(packageRoot(), 'node_modules', name);
    cpSync(source, join(folder, 'node_modules', name), { recursive: true });
    install(folder, source);
  }
}

async function packRedis() {
  const { path, env } = (await ensureToolchain({ only: ['redisServer'] })).redisServer;
  const before = { ...process.env };
  Object.assign(process.env, env);
  const programs = ['sh', 'cat', 'grep', 'mv', path, join(path, '../redis-cli')];
  return site.pack(join(examples, 'redis-app/redis'), programs).finally(() => {
    process.env = before;
  });
}

async function applyTemplates() {
  const app = join(temporaryDirectory(), 'app');
  // In one image, since packing Node takes seconds.
  for (const program of ['redis-app/app', 'agent-team/agent'])
    cpSync(join(examples, program), app, { recursive: true });
  install(app);
  const manifest = ['agent-team/template.yaml', 'redis-app/templates.yaml']
    .map((file) => readFileSync(join(examples, file), 'utf8'))
    .join('---\n')
    .replace('REDIS_IMAGE', await packRedis())
    .replace(/(APP_)?IMAGE/g, await site.pack(app, ['node']))
    // Optimizing the parser behind `fetch` would cost each actor seconds of CPU.
    .replaceAll('[node,', '[node, --liftoff-only,')
    .replaceAll('atespace: demo', `atespace: ${atespace}`);
  writeFileSync(join(app, 'templates.yaml'), manifest);
  expect(await site.torpor.cli('apply', '-f', join(app, 'templates.yaml'))).toMatchObject({ code: 0 });
}

async function serveAndRegister() {
  const registered = [];
  for (const name of names) {
    const blueprint = { metadata: { name }, url: 'http://127.0.0.1/not-served-yet' };
    registered.push(await site.api.blueprints.createBlueprint({ blueprint }));
  }
  server = spawn(process.execPath, [join(packageRoot(), 'dist/examples/blueprints/serve.js'), '0'], {
    env: { BLUEPRINT_SECRETS: registered.map(({ secret }) => secret).join(' ') },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const urls = String(await once(server.stdout, 'data')).match(/http:\S+/g);
  for (const [index, { blueprint }] of registered.entries())
    await site.api.blueprints.updateBlueprint({ blueprint: { ...blueprint, url: urls[index] } });
}

beforeAll(async () => {
  await site.start({ args: ['--workers', '1'] });
  torpor = new Torpor({ data: site.torpor.data, atespace });
  await applyTemplates();
  await serveAndRegister();
  for (const template of ['agent', 'redis', 'visits'])
    expect(await site.untilGolden(template)).toMatchObject({ errorMessage: '' });
}, 300_000);
afterAll(() => {
  server?.kill();
  torpor?.close();
  return site.stop();
});

const apply = (name: string, blueprint: string, parameters: object) =>
  site.api.stacks.applyStack({ stack: { metadata: ref(name), blueprint, parameters } });

const untilReady = (name: string, outputs: object) =>
  eventually(async () => {
    const { status } = (await site.api.stacks.getStack({ stack: ref(name) })).stack;
    expect({ ...status, phase: StackPhase[status.phase] }).toMatchObject({
      phase: 'READY',
      message: '',
      blueprint: { outputs },
    });
  }, 120_000);

async function tearDown(name: string) {
  await site.api.stacks.deleteStack({ stack: ref(name) });
  await eventually(() => refusalOf(site.api.stacks.getStack({ stack: ref(name) })));
  expect((await site.api.control.listActors({ atespace })).actors).toEqual([]);
}

it('runs an agent team whose planner finds each new worker', async () => {
  const goal = 'Ship it';
  expect(await refusalOf(apply('team', 'agent-team', { goal, wokers: 1 }))).toMatchObject({
    reason: 'BLUEPRINT_FATAL',
    message: expect.stringContaining('parameters.wokers: is not a known field'),
  });
  const plan = () => site.json('team-planner-0', { path: '/plan', method: 'POST', body: 'write\ntest' });

  await apply('team', 'agent-team', { goal, workers: 1 });
  await untilReady('team', { workers: '1/1' });
  expect(await plan()).toMatchObject([{ worker: 'team-worker-0', goal }, { worker: 'team-worker-0' }]);

  await apply('team', 'agent-team', { goal, workers: 2 });
  await untilReady('team', { workers: '2/2' });
  expect(await plan()).toEqual([
    { worker: 'team-worker-0', goal, task: 'write', tasksDone: 3 },
    { worker: 'team-worker-1', goal, task: 'test', tasksDone: 1 },
  ]);
  await tearDown('team');
}, 300_000);

it("runs an app on a Redis whose users are the stack's resources", async () => {
  const declare = async (users: object) => {
    await apply('shop', 'redis-app', { template: 'visits', users });
    await untilReady('shop', { redis: 'redis.stack.internal:6379' });
  };
  const details = async () =>
    (await site.api.secrets.revealSecret({ secret: ref('shop-connection') })).secret.stringData;
  const redis = async (...words: string[]) =>
    (await torpor.actor('shop-redis-0').exec(['redis-cli', ...words])).stdout.trim();

  await declare({ reports: { keyPrefix: 'visit' } });
  expect(await site.json('shop-app-0')).toEqual({ visits: 1 });
  const received = await collect(torpor.actor('shop-app-0').files.list('/run/torpor/secrets/connection'));
  expect(received.map(({ name }) => name).filter((name) => name.endsWith('-url'))).toEqual(['app-url']);

  const reports = ['--user', 'reports', '--pass', new URL((await details())['reports-url']).password];
  expect(await redis('GET', 'visits')).toMatch(/^NOAUTH/);
  expect(await redis(...reports, 'GET', 'visits')).toBe('1');
  expect(await redis(...reports, 'GET', 'orders')).toMatch(/^NOPERM/);
  expect(await redis(...reports, 'INCR', 'visits')).toMatch(/^NOPERM/);

  await declare({ reports: { keyPrefix: 'visit', access: 'write' } });
  expect(await redis(...reports, 'INCR', 'visits')).toBe('2');

  await declare({});
  expect(await redis(...reports, 'GET', 'visits')).toMatch(/^NOAUTH/);
  expect(Object.keys(await details())).toEqual(['app-url']);

  await torpor.actor('shop-redis-0').suspend();
  expect(await site.json('shop-app-0')).toEqual({ visits: 3 });
  await tearDown('shop');
  expect((await site.api.secrets.listSecrets({ atespace })).secrets).toEqual([]);
}, 300_000);
