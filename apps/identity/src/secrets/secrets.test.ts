import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { create } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { allBackups, backupKind, backups, globalRef, identityOf, secretKind } from '#domain';
import { EventLog, Resources } from '#event-store';
import { Nats } from '#messaging';
import { PublishDetailsRequestSchema } from '#protocol';
import { startServers, type TestServers, temporaryDirectory } from '#test-harness';
import { MasterKeys, Vault } from '#vault';
import { readAuthFile } from './auth-file.js';
import { Registries } from './registries.js';
import { RegistrySeeder } from './registry-seeder.js';
import { SecretTextsController } from './secret-texts.controller.js';
import { ValueCollector } from './value-collector.js';
import { allValuesPrefix, parseValueName } from './value-names.js';
import { ValueSets } from './value-sets.js';
import { ValueStore } from './value-store.js';

const file = join(temporaryDirectory(), 'auth.json');
/** For the parts that only register work in the background. */
const idle = { creatorOf() {}, join() {} } as never;
let servers: TestServers<'nats'>;
let nats: Nats;
let log: EventLog;
let resources: Resources;
let vault: Vault;
let store: ValueStore;
let registries: Registries;

beforeAll(async () => {
  servers = await startServers(['nats']);
  nats = await Nats.connect(servers.nats);
  log = await EventLog.open(nats);
  resources = new Resources(log);
  vault = await Vault.open(nats, MasterKeys.parse('k'.repeat(32)));
  store = new ValueStore(vault, resources);
  registries = new Registries(resources, store, idle, idle);
});
afterAll(async () => {
  await nats.connection.close();
  await servers.stop();
});

const owners = async () =>
  (await vault.namesUnder(allValuesPrefix)).map((name) => parseValueName(name).identity);

test("the operator's logins follow its file from start to start, on replicas that race", async () => {
  jest.replaceProperty(process, 'env', { TORPOR_REGISTRY_AUTH_FILE: file });
  async function startWith(auths: object) {
    writeFileSync(file, `\uFEFF${JSON.stringify({ auths })}`);
    await Promise.all(
      [1, 2].map(() => new RegistrySeeder(registries, resources, vault).onApplicationBootstrap()),
    );
    const names = new Set((await owners()).map(({ name }) => name));
    return Promise.all(
      [...names].sort().map(async (name) => (await registries.read(globalRef(name))).login.password),
    );
  }
  expect(
    await startWith({ 'a.test': { auth: btoa('me:one:1') }, 'b.test': { username: 'me', password: 'two' } }),
  ).toEqual(['one:1', 'two']);
  expect(await startWith({ 'a.test': { auth: btoa('me:new') } })).toEqual(['new']);
  expect(await startWith({})).toEqual([]);
});

test('the file reads the same however it was saved', () => {
  const text = `\uFEFF${JSON.stringify({ auths: { 'a.test': { username: 'me', password: 'né' } } })}\r\n`;
  for (const saved of [
    Buffer.from(text),
    Buffer.from(text, 'utf16le'),
    Buffer.from(text, 'utf16le').swap16(),
  ]) {
    writeFileSync(file, saved);
    expect([...readAuthFile(file).values()]).toEqual([{ username: 'me', password: 'né' }]);
  }
});

test.each([
  '{"auths": hunter2',
  '{"auths": {"me:hunter2@a.test": {}}}',
  '{"auths": {"a.test": {}}, "credsStore": "hunter2"}',
])('the file %s is refused, and not quoted', (content) => {
  writeFileSync(file, content);
  expect(() => readAuthFile(file)).toThrow('TORPOR_REGISTRY_AUTH_FILE');
  expect(() => readAuthFile(file)).not.toThrow('hunter2');
});

test('the sweep destroys what a crash left, but nothing young, in use or needed by a backup', async () => {
  const collector = new ValueCollector(store, vault, resources, log, idle, idle);
  const sweep = async (writtenBefore: number) => {
    await collector.sweep(writtenBefore, new AbortController().signal);
    return (await owners()).map(({ name }) => name).sort();
  };
  const login = { username: 'me', password: 'kept' };
  await registries.create(globalRef('kept'), 'a.test', login);
  const owner = { kind: secretKind, identity: { atespace: 'test', name: 'orphan', uid: 'u' } };
  await expect(store.deposit(owner, new Map(), () => Promise.reject(new Error('crash')))).rejects.toThrow(
    'crash',
  );
  const later = Date.now() + 60_000;

  expect(await sweep(0)).toEqual(['kept', 'orphan']);
  await resources.execute(backupKind, allBackups, (record) =>
    backups.start(record, { backupId: 'b', expireTime: timestampFromMs(later) }),
  );
  expect(await sweep(later)).toEqual(['kept', 'orphan']);
  await resources.execute(backupKind, allBackups, (record) => backups.end(record, 'b', { finished: true }));
  expect(await sweep(later)).toEqual(['kept']);
});

test("no secret is copied into a stack's connection details before the audit record says so", async () => {
  const creatorOf =
    ({ kind, settle }) =>
    async (ref, reserve) => {
      await resources.execute(kind, ref, reserve);
      return (await resources.execute(kind, ref, (pending) => settle(pending))).after;
    };
  const sets = new ValueSets(resources, store, { creatorOf }, idle);
  const password = (text: string) => new Map([['password', Buffer.from(text)]]);
  await sets.create(secretKind, { atespace: 'test', name: 'db' }, password('new'));
  const details = await sets.create(secretKind, { atespace: 'test', name: 'details' }, password('old'));
  const secret = identityOf(details.record);
  const published = async () => String((await sets.read(secretKind, secret)).values.get('password'));

  const record = jest.fn().mockRejectedValueOnce(new Error('No record.'));
  const piece = { case: 'secret', value: { name: 'db', key: 'password' } };
  const request = create(PublishDetailsRequestSchema, {
    secret,
    values: { password: { pieces: [{ piece }] } },
  });
  const publish = () => new SecretTextsController(sets, { record }).publish(request);

  await expect(publish()).rejects.toThrow('No record.');
  expect(await published()).toBe('old');
  record.mockClear();
  await publish();
  await publish();
  expect(await published()).toBe('new');
  expect(record.mock.calls).toMatchObject([[{ action: 'use', resourceRef: 'db' }]]);
});
