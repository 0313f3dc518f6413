import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { fromJson, toJson } from '@bufbuild/protobuf';
import { readCall, writeAnswer } from '#blueprint-wire';
import { BlueprintAnswerSchema, BlueprintCallSchema, StackPhase } from '#protocol';
import { connect } from '#sdk';
import {
  atespace,
  collect,
  eventually,
  ref,
  refusalOf,
  temporaryDirectory,
  useInstallation,
} from '#test-harness';

// A blueprint without the SDK, which so can misbehave.

const site = useInstallation({ args: ['--workers', '1'] });
const torpor = (line: string) => site.torpor.cli(...line.split(' '));

const served = { secret: '', signer: '', failsToDelete: false, calls: [] };
const password = { secret: { name: 'keys', key: 'app' } };

function rendering({ parameters: { login = 'ann', template = 'workbench' }, config = {} }) {
  const results = [
    {
      step: 'size',
      severity: config.closed ? 'SEVERITY_FATAL' : 'SEVERITY_WARNING',
      message: 'Too small.',
    },
  ];
  return {
    stack: {
      roles: [
        { name: 'db', template },
        { name: 'app', template: 'workbench', settings: { secrets: [{ name: 'connection' }] } },
      ],
      secrets: [{ name: 'keys', generate: ['app'] }],
      configMaps: [{ name: 'notes', data: { tier: config.tier ?? 'free' } }],
    },
    composition: {
      observes: ['configmap/go-ahead'],
      startHooks: ['db'],
      innerResources: [{ type: 'user', name: 'app', role: 'db', spec: { login }, forceNew: ['login'] }],
      relations: [
        { id: 'role/db', waitsFor: ['configmap/go-ahead'] },
        { id: 'user/app', waitsFor: ['secret/keys'], protectedBy: ['role/app'] },
        { id: 'configmap/notes', retained: true },
      ],
    },
    details: [
      { key: 'URL', value: { pieces: [{ text: 'db://private-host:' }, password] }, waitsFor: ['user/app'] },
    ],
    outputs: { login },
    results,
  };
}

/** A user is a file with the password in it. */
function hook({ apply, delete: old, results = [] }) {
  if (old && served.failsToDelete) return { failure: 'It is locked.' };
  if (results[0]) return results[0].exitCode ? { failure: results[0].stderr } : { done: true };
  const file = `'/data/${(apply ?? old)?.spec.login}'`;
  const script = apply
    ? `fs.writeFileSync(${file}, process.env.KEY); process.env.KEY`
    : old
      ? `fs.rmSync(${file})`
      : '1';
  return { run: { member: 'shop-db-0', args: ['node', '-p', script], env: { KEY: { pieces: [password] } } } };
}

const server = createServer(async (request, response) => {
  const body = await buffer(request);
  try {
    const call = toJson(BlueprintCallSchema, readCall([served.secret], request.headers, body));
    served.calls.push(call);
    const answer = fromJson(
      BlueprintAnswerSchema,
      call.hook ? { hook: hook(call.hook) } : { rendering: rendering(call) },
    );
    const signed = writeAnswer(served.signer || served.secret, request.headers, answer);
    response.writeHead(200, signed.headers).end(signed.body);
  } catch {
    response.writeHead(401).end();
  }
});

beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  served.secret = (await torpor(`create blueprint db --url ${url} --for ${atespace}`)).stdout;
});
afterAll(() => void server.close().closeAllConnections());

const apply = (parameters = {}, client = site.api) =>
  client.stacks.applyStack({ stack: { metadata: ref('shop'), blueprint: 'db', parameters } });
const reaches = (phase: keyof typeof StackPhase, more = {}) =>
  eventually(async () => {
    const { status } = (await site.api.stacks.getStack({ stack: ref('shop') })).stack;
    expect({ ...status, phase: StackPhase[status.phase] }).toMatchObject({ phase, ...more });
    return status;
  });
const revealed = async (name: string) => (await site.api.secrets.revealSecret({ secret: ref(name) })).secret;
const usersInDb = () =>
  site.run(
    'shop-db-0',
    "Object.fromEntries(fs.readdirSync('/data').filter((name) => name.length === 3).map((name) => [name, fs.readFileSync('/data/' + name, 'utf8')]))",
  );

async function configure(config: Record<string, string | boolean>) {
  const { blueprint } = await site.api.blueprints.getBlueprint({ name: 'db' });
  await site.api.blueprints.updateBlueprint({ blueprint: { ...blueprint, config } });
}

it('makes no stack of an answer that is forged or invalid, or for an atespace that the blueprint is not for', async () => {
  served.signer = `whsec_${'A'.repeat(43)}=`;
  expect((await refusalOf(apply())).message).toMatch(/The answer is not signed/);
  served.signer = '';
  expect((await refusalOf(apply({ template: 'No Name' }))).message).toMatch(
    /"db" is invalid: stack\.roles\[0\]\.template/,
  );
  const elsewhere = { metadata: { atespace: 'other', name: 'shop' }, blueprint: 'db' };
  expect((await refusalOf(site.api.stacks.applyStack({ stack: elsewhere }))).message).toMatch(
    /no blueprint "db" for the atespace "other"/,
  );
  expect((await site.api.stacks.listStacks({})).stacks).toEqual([]);
});

it('gives a blueprint no right that whoever applies lacks', async () => {
  const writing = ['get', 'create', 'update', 'use'];
  const rules = ['stack', 'actor', 'secret', 'configmap'].map((resource) => ({ resource, verbs: writing }));
  await site.api.access.createPolicy({ policy: { metadata: { name: 'no-exec' }, rules } });
  await site.api.access.createUser({
    user: { metadata: { name: 'ann' }, policies: [{ policy: 'no-exec' }] },
  });
  const { secret: token } = await site.api.access.createToken({ user: 'ann' });
  const client = connect({ endpoint: site.torpor.connection().grpc, token });
  expect((await refusalOf(apply({}, client))).message).toMatch(/lacks "exec" on actor/);
  client.close();
});

it('holds back what waits, and then hands the app a password that neither the log nor the blueprint has', async () => {
  const file = join(temporaryDirectory(), 'shop.yaml');
  writeFileSync(
    file,
    `kind: Stack\nmetadata: {atespace: ${atespace}, name: shop}\nblueprint: db\nparameters: {login: ann}\n`,
  );
  expect(await torpor(`apply -f ${file}`)).toMatchObject({ code: 0 });
  await reaches('WAITING', { message: expect.stringContaining('role/db waits for configmap/go-ahead') });
  expect((await refusalOf(site.getActor('shop-db-0'))).code).toBe('NOT_FOUND');

  await site.api.configMaps.createConfigMap({
    configMap: { metadata: ref('go-ahead'), data: { by: 'ops' } },
  });
  await reaches('READY', { revision: 1 });
  expect(await site.stateOf('shop-db-0')).toBe('SUSPENDED');
  const key = (await revealed('shop-keys')).stringData.app;
  expect(await usersInDb()).toEqual({ ann: key });
  expect(await site.run('shop-app-0', "fs.readFileSync('/run/torpor/secrets/connection/URL', 'utf8')")).toBe(
    `db://private-host:${key}`,
  );

  const log = [
    ...(await site.commitsOf('stack', ref('shop'))),
    ...(await site.commitsOf('secret', ref('shop-connection'))),
  ];
  expect(JSON.stringify(log)).not.toMatch(new RegExp(`${key}|private-host`));
  const told = JSON.stringify(served.calls);
  expect(told).not.toContain(key);
  expect(told).toContain('"stdout":"[secret]\\n"');
  expect(told).toContain('"data":{"by":"ops"}');
  expect((await torpor('describe stack test/shop')).stdout).toMatch(
    /secret shop-connection.*user\/app +yes.*size +WARNING +Too small\..*login +ann/s,
  );
});

it('follows a new password, and new parameters and their undo', async () => {
  const { metadata } = await revealed('shop-keys');
  await site.api.secrets.updateSecret({ secret: { metadata, stringData: { app: 'second' } } });
  await eventually(async () =>
    expect(await revealed('shop-connection')).toMatchObject({
      stringData: { URL: 'db://private-host:second' },
      status: { version: 2n },
    }),
  );
  expect(await usersInDb()).toEqual({ ann: 'second' });

  expect((await apply({ login: 'bob' })).plan.steps).toMatchObject([
    { name: 'user/app', changes: ['login'], loss: 'the old resource' },
  ]);
  await reaches('READY', { revision: 2 });
  expect(await usersInDb()).toEqual({ bob: 'second' });
  await configure({ tier: 'gold' });
  await reaches('READY', { revision: 3 });
  await site.api.stacks.rollBackStack({ stack: ref('shop') });
  await reaches('READY', { revision: 4 });
  expect(await usersInDb()).toEqual({ ann: 'second' });
});

it('applies nothing of a fatal rendering, and says so', async () => {
  await configure({ tier: 'tin', closed: true });
  await reaches('DEGRADED', { revision: 4, message: expect.stringContaining('size: Too small.') });
  expect((await refusalOf(apply({ login: 'eve' }))).reason).toBe('BLUEPRINT_FATAL');
  expect((await site.api.configMaps.getConfigMap({ configMap: ref('shop-notes') })).configMap.data).toEqual({
    tier: 'gold',
  });
  await configure({ tier: 'gold' });
  await reaches('READY', { revision: 4 });
});

it('asks again while the blueprint refuses its calls, and starts a reverted member again', async () => {
  const { secret } = await site.api.blueprints.rotateBlueprintSecret({ name: 'db', overlapSeconds: 0 });
  await reaches('PROGRESSING', { message: expect.stringContaining('It answered 401.') });
  served.secret = secret;
  await reaches('READY');

  served.calls = [];
  await site.api.control.revertActor({ actor: ref('shop-db-0') });
  await eventually(() =>
    expect(served.calls.filter(({ hook }) => hook?.results).map(({ hook }) => Object.keys(hook)[0])).toEqual([
      'start',
      'apply',
    ]),
  );
  await reaches('READY');
});

it("deletes in order, keeps what is retained, and has its members' events in its history", async () => {
  expect((await refusalOf(site.api.blueprints.deleteBlueprint({ name: 'db' }))).message).toContain(
    'stacks name it (test/shop)',
  );
  await site.createActor('shop-stranger-0');
  // A force that was refused is not remembered.
  const fan = { metadata: ref('fan'), roles: [{ name: 'a', template: 'workbench', replicas: 0 }] };
  await site.api.stacks.applyStack({ stack: { ...fan, dependsOn: ['shop'] } });
  const forced = await refusalOf(site.api.stacks.deleteStack({ stack: ref('shop'), force: true }));
  expect(forced.reason).toBe('STACK_HAS_DEPENDENTS');
  await site.api.stacks.applyStack({ stack: fan });
  served.failsToDelete = true;
  expect(await torpor('delete stack test/shop')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/delete hook of user\/app failed: It is locked\..*--force/),
  });
  expect(await torpor('delete stack test/shop --force')).toMatchObject({ code: 0 });
  expect((await site.api.secrets.listSecrets({ atespace })).secrets).toEqual([]);
  expect(
    (await site.api.configMaps.listConfigMaps({ atespace })).configMaps.map(({ metadata }) => metadata.name),
  ).toEqual(['go-ahead', 'shop-notes']);

  const types = ['ActorCreated', 'ActorDeleted', 'StackDeletionForced', 'StackDeleted'];
  const history = await collect(
    site.api.log.readEvents({ kind: 'stack', ...ref('shop'), withMembers: true, types }),
  );
  expect(history.flatMap(({ events }) => events).map(({ type, name }) => `${type} ${name}`)).toEqual([
    'ActorCreated shop-db-0',
    'ActorCreated shop-app-0',
    'ActorDeleted shop-app-0',
    'StackDeletionForced shop',
    'ActorDeleted shop-db-0',
    'StackDeleted shop',
  ]);
  await site.api.blueprints.deleteBlueprint({ name: 'db' });
});
