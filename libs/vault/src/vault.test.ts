import { Nats } from '#messaging';
import { refusalOf, startServers, type TestServers } from '#test-harness';
import { MasterKeys, Vault } from './index.js';

const [first, second] = ['a'.repeat(32), 'b'.repeat(32)];
let servers: TestServers<'nats'>;
let nats: Nats;

const open = (secrets = first) => Vault.open(nats, MasterKeys.parse(secrets));
const bucket = () => nats.connection.jetstream().views.kv('TORPOR_VAULT');
const text = (value: string) => async () => Buffer.from(value);
const stored = async (name: string) => (await (await bucket()).get(name))?.json<Record<string, unknown>>();

beforeAll(async () => {
  servers = await startServers(['nats']);
  nats = await Nats.connect(servers.nats);
});
afterEach(async () => (await bucket()).destroy());
afterAll(async () => {
  await nats.connection.close();
  await servers.stop();
});

test('replicas that start together agree on one value, and lose no change', async () => {
  const vaults = await Promise.all([1, 2, 3, 4, 5].map(() => open()));
  const values = await Promise.all(vaults.map((vault, index) => vault.ensure('key', text(`made ${index}`))));
  expect(new Set(values.map(String)).size).toBe(1);

  await Promise.all(
    vaults.map((vault) => vault.change('tally', async (now) => Buffer.from(`${now ?? ''}|`))),
  );
  expect(String(await vaults[0]?.read('tally'))).toBe('|||||');
});

test('of two master keys that race for an empty vault, one is refused', async () => {
  const outcomes = await Promise.allSettled([open(first), open(second)]);
  expect(outcomes.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
});

test('a wrong master key is refused and changes nothing', async () => {
  await (await open()).ensure('key', text('secret'));
  const { state } = (await (await bucket()).status()).streamInfo;
  const refusal = await refusalOf(open(second));
  expect(refusal).toMatchObject({
    reason: 'WRONG_MASTER_KEY',
    message: expect.stringMatching(/TORPOR_MASTER_KEY/),
  });
  expect(refusal.message).not.toContain(second);
  expect((await (await bucket()).status()).streamInfo.state).toEqual(state);
  expect(() => MasterKeys.parse('short')).toThrow('at least 32');
});

test('a new master key takes over every value, and shuts out the old one', async () => {
  const old = await open();
  await old.ensure('a.b', text('secret'));
  await (await open(`${second}\n${first}\n`)).rotation.advance();
  expect(String(await (await open(second)).read('a.b'))).toBe('secret');
  expect((await refusalOf(open(first))).reason).toBe('WRONG_MASTER_KEY');
  expect((await refusalOf(old.ensure('late', text('value')))).reason).toBe('WRONG_MASTER_KEY');
});

test('a value that was altered, moved or written by a newer version is refused and left alone', async () => {
  const vault = await open();
  await vault.ensure('key', text('secret'));
  const sealed = await stored('key');
  const cases = [
    ['key', { ...sealed, data: 'AAAAAAAA' }, 'VAULT_DAMAGED'],
    ['moved', sealed, 'VAULT_DAMAGED'],
    ['key', { version: 2 }, 'VAULT_TOO_NEW'],
  ] as const;
  for (const [name, value, reason] of cases) {
    await (await bucket()).put(name, JSON.stringify(value));
    expect((await refusalOf(vault.change(name, text('other')))).reason).toBe(reason);
    expect(await stored(name)).toEqual(value);
  }
});

test('reads version 1 of the stored form', async () => {
  await (await bucket()).put(
    'key',
    JSON.stringify({
      version: 1,
      key: '9328b77931a8c551',
      nonce: 'gtZcA1Bo2GWhj2+5',
      data: 'hEbwrxtS',
      tag: 'nlP1NUMnKCJcMTMpPeVOuw==',
    }),
  );
  expect(String(await (await open()).read('key'))).toBe('secret');
});

test('while replicas restart with a new key, all write under it, and the old one never comes back', async () => {
  const prepared = await open(`${first} ${second}`);
  await prepared.ensure('early', text('1'));
  expect((await stored('early'))?.key).toBe(MasterKeys.parse(first).firstId);
  const switched = await open(`${second} ${first}`);
  await (await open(`${first} ${second}`)).ensure('restarted', text('2'));
  await prepared.ensure('late', text('3'));
  for (const name of ['restarted', 'late'])
    expect((await stored(name))?.key).toBe(MasterKeys.parse(second).firstId);
  expect((await refusalOf(open(second))).reason).toBe('WRONG_MASTER_KEY');

  await Promise.all([switched.rotation.advance(), prepared.rotation.advance()]);
  const alone = await open(second);
  expect((await Promise.all(['early', 'restarted', 'late'].map((name) => alone.read(name)))).join()).toBe(
    '1,2,3',
  );
});

test('a destroyed value leaves no entry, and its name can be used again', async () => {
  const vault = await open();
  for (const name of ['a.one', 'a.two', 'ab.three']) await vault.ensure(name, text(name));
  await vault.destroy('a.one');
  await vault.destroy('a.never');
  expect(await vault.namesUnder('a.')).toEqual(['a.two']);
  expect(await (await bucket()).get('a.one')).toBeNull();
  expect(String(await vault.ensure('a.one', text('again')))).toBe('again');
});
