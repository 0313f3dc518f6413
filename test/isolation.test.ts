import * as fs from 'node:fs';
import { join } from 'node:path';
import { Bus, Nats, workerAddress } from '#messaging';
import { SnapshotKeyService } from '#protocol';
import { TagScope } from '#sdk';
import {
  atespace,
  decodeStoredSnapshot,
  describeTree,
  eventually,
  Installation,
  openStoredSnapshot,
  ref,
  refusalOf,
  temporaryDirectory,
} from '#test-harness';
import { readSealedValues } from '#vault';

const MiB = 1024 * 1024;
const odd = `a'b"c $(touch x) \`id\` %_* >.;--\\`;
const oddEnvironment = { [odd]: `${odd}\nB=2`, '--flag': '-x' };
const oddMount = `/--${odd}`;
const workerCanary = 'only-the-worker-has-this';

const site = new Installation();
const inData = (...path: string[]) => join(site.torpor.data, ...path);
const onWorker = (...path: string[]) => inData('workers/worker-0', ...path);
const suspend = (name: string) => site.api.control.suspendActor({ actor: ref(name) });
const resume = (name: string) => site.api.control.resumeActor({ actor: ref(name) });
const revert = (name: string) => site.api.control.revertActor({ actor: ref(name) });
const filesUnder = (directory: string) =>
  fs
    .readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name));

async function withNats<Result>(use: (nats: Nats) => Promise<Result>) {
  const nats = await Nats.connect(site.torpor.connection().nats);
  return use(nats).finally(() => nats.connection.close());
}

beforeAll(async () => {
  await site.start({
    args: ['--workers', '1'],
    // Without a cache, each wake decrypts.
    env: { CANARY: workerCanary, TORPOR_WORKER_CACHE_MIB: '0', TORPOR_WORKER_LABELS: 'a.b/c_d=x.y_z' },
  });
  await site.readyTemplate(
    'workbench',
    { volumes: ['data', 'odd'].map((name) => ({ name, durableDir: {} })) },
    {
      env: Object.entries(oddEnvironment).map(([name, value]) => ({ name, value })),
      args: [odd, 'line\nbreak'],
      volumeMounts: [
        { name: 'data', mountPath: '/data' },
        { name: 'odd', mountPath: oddMount },
      ],
    },
  );
});
afterAll(() => site.stop());

describe('a sandbox', () => {
  // Each probe is an expression that is true if it finds its target. It also runs where it must find it.
  const onHost = (probe: string) => new Function('require', 'fs', `return ${probe}`)(require, fs);
  const file = (path: string) =>
    `['', '/proc/1/root', '/proc/self/cwd/../..', '/data/../../../../../..'].some((way) => fs.existsSync(way + ${JSON.stringify(path)}))`;
  const inAnyProcess = (part: string, text: string) => `fs.readdirSync('/proc').some((pid) => {
    try { return fs.readFileSync('/proc/' + pid + '/${part}', 'latin1').includes(${JSON.stringify(text)}); } catch { return false; } })`;
  const listener = (target: object) => `new Promise((resolve) => {
    const socket = require('net').connect(${JSON.stringify(target)}, () => resolve(!!socket.destroy()));
    socket.on('error', () => resolve(false)); })`;
  const port = (number: number) => listener({ host: '127.0.0.1', port: number });

  async function expectHidden(probes: Record<string, string>, control: (probe: string) => unknown) {
    for (const [target, probe] of Object.entries(probes)) {
      const found = { target, byControl: await control(probe), bySandbox: await site.run('spy', probe) };
      expect(found).toEqual({ target, byControl: true, bySandbox: false });
    }
  }

  beforeAll(() => site.createActor('spy').then(() => resume('spy')));
  afterAll(() => site.deleteActors());

  it("sees neither the host's files, nor the data directory, nor the worker and its environment", () =>
    expectHidden(
      {
        "a host's file": file(__filename),
        'the root token': file(inData('connection.json')),
        'the master key': file(inData('master-key')),
        'the store': file(inData('store/snapshots')),
        "the worker's directory": file(onWorker('actors')),
        "the worker's process": inAnyProcess('environ', 'TORPOR_WORKER_NAME=worker-0'),
        "the worker's environment": inAnyProcess('environ', workerCanary),
      },
      onHost,
    ));

  it("reaches none of Torpor's servers", async () => {
    const { grpc, http, ingress, nats, postgres, redis } = site.torpor.connection();
    const tunnel = (await site.commitsOf('actor', ref('spy'))).at(-1).state.placement.lease.address;
    const addresses = Object.entries({ grpc, http, ingress, nats, postgres, redis, tunnel });
    const portOf = (address: string) => Number(/127\.0\.0\.1:(\d+)/.exec(address)?.[1]);
    await expectHidden(
      Object.fromEntries(addresses.map(([name, address]) => [name, port(portOf(address))])),
      onHost,
    );
  });

  it('sees nothing of another actor of its template', async () => {
    await site.createActor('neighbour');
    const paths = ['/data/private', '/tmp/private', '/dev/shm/private', '/app/private'];
    await site.run(
      'neighbour',
      `{ for (const path of ${JSON.stringify(paths)}) fs.writeFileSync(path, '');
        for (const place of [4711, '\\0private']) require('net').createServer((socket) => socket.destroy()).listen(place);
        await require('events').once(require('child_process').spawn('node', ['-e', 'setInterval(() => {}, 1e6)', 'private-process']), 'spawn'); }`,
    );
    await expectHidden(
      {
        ...Object.fromEntries(paths.map((path) => [path, file(path)])),
        process: inAnyProcess('cmdline', 'private-process'),
        port: port(4711),
        'abstract socket': listener({ path: '\0private' }),
      },
      (probe) => site.run('neighbour', probe),
    );
  });

  it('leads the worker nowhere with the links that it leaves', async () => {
    const outside = temporaryDirectory();
    fs.writeFileSync(join(outside, 'file'), 'of the host');
    const before = describeTree(outside);
    const links = {
      directory: outside,
      file: join(outside, 'file'),
      up: '../../../..',
      absent: join(outside, 'new'),
    };
    await site.run(
      'spy',
      `Object.entries(${JSON.stringify(links)}).forEach(([name, to]) => fs.symlinkSync(to, '/data/' + name))`,
    );
    await suspend('spy');
    const stored = join(await decodeStoredSnapshot(site.torpor, ref('spy')), 'volumes/data');
    expect(
      Object.fromEntries(fs.readdirSync(stored).map((name) => [name, fs.readlinkSync(join(stored, name))])),
    ).toEqual(links);
    expect(fs.readFileSync(join(stored, 'file'), 'utf8')).toBe('of the host');
    expect(await site.run('spy', `fs.readFileSync('/data/file')`)).toBe('ENOENT');
    expect(await site.run('spy', `fs.writeFileSync('/data/absent', '')`)).toBe('ENOENT');
    await site.api.control.deleteActor({ actor: ref('spy'), anyState: true });
    expect(describeTree(outside)).toEqual(before);
  });
});

describe('odd text', () => {
  const hostile = ['*', '>', 'a.b', '%', '_', "a' or '1'='1", 'a"', 'a\n', 'a\r\nx: y', '../a', 'a b'];
  afterAll(() => site.deleteActors());

  it('is refused as a name, a selector or a label, and matches nothing', async () => {
    const { control } = site.api;
    await site.createActor('a');
    const worker = await control.getWorker({ worker: { name: 'worker-0' } });
    for (const text of hostile) {
      const label = { [`${text}*`]: 'v', k: `${text}*` };
      const calls = [
        control.createAtespace({ atespace: { metadata: { name: text } } }),
        control.getActor({ actor: ref(text) }),
        control.getActor({ actor: { atespace: text, name: 'a' } }),
        control.deleteActor({ actor: ref(text) }),
        control.listActors({ atespace: text }),
        control.listActors({ atespace, pageToken: text }),
        control.updateWorker({ worker: { ...worker, labels: label } }),
        control.createActor({
          actor: {
            metadata: ref('b'),
            actorTemplate: ref('workbench'),
            workerSelector: { matchLabels: label },
          },
        }),
      ];
      const codes = (await Promise.all(calls.map(refusalOf))).map(({ code }) => code);
      expect([text, ...codes]).toEqual([text, ...calls.map(() => 'INVALID_ARGUMENT')]);
    }
    for (const text of hostile.filter((each) => !each.includes('\n'))) {
      for (const target of [`${atespace}/${text}`, `${text}/a`]) {
        const { status } = await site.call('a', { headers: { 'ate-target-actor': target } });
        expect([target, [400, 404].includes(Number(status))]).toEqual([target, true]);
      }
    }
    expect(await site.stateOf('a')).toBe('SUSPENDED');
  });

  it('selects a worker by the very dots and underscores of its label', async () => {
    const wakeWith = async (name: string, matchLabels: Record<string, string>) => {
      const actor = { metadata: ref(name), actorTemplate: ref('workbench'), workerSelector: { matchLabels } };
      await site.api.control.createActor({ actor });
      return resume(name);
    };
    await wakeWith('exact', { 'a.b/c_d': 'x.y_z' });
    expect((await refusalOf(wakeWith('like', { 'a.b/c_d': 'x_y_z' }))).message).toMatch(/no worker/i);
    expect((await refusalOf(wakeWith('pattern', { 'a.b/c.d': 'x.y.z' }))).message).toMatch(/no worker/i);
  });

  it('stays as it is in variables, arguments, mount paths, file names and reasons, across a suspend', async () => {
    const names = [odd, 'line\nbreak', '-rf', '*', '...', '\u00e9\u{1f600}'].sort();
    await site.run(
      'exact',
      `${JSON.stringify(names)}.forEach((name) => fs.writeFileSync(${JSON.stringify(oddMount)} + '/' + name, name))`,
    );
    await suspend('exact');
    const stored = join(await decodeStoredSnapshot(site.torpor, ref('exact')), 'volumes/odd');
    expect(fs.readdirSync(stored).sort()).toEqual(names);
    const seen = await site.run(
      'exact',
      `({ env: process.env, args: process.argv.slice(2),
          files: ${JSON.stringify(names)}.map((name) => fs.readFileSync(${JSON.stringify(oddMount)} + '/' + name, 'utf8')) })`,
    );
    expect(seen).toEqual({
      env: expect.objectContaining(oddEnvironment),
      args: [odd, 'line\nbreak'],
      files: names,
    });
    expect(seen.env.B).toBeUndefined();

    // A crash's message holds the program's output, and a list has it from Postgres.
    await site.call('exact', {
      path: '/run',
      method: 'POST',
      body: `(fs.writeSync(2, ${JSON.stringify(`${odd}\n?$1`)}), process.exit(1))`,
    });
    await site.untilState('exact', 'CRASHED');
    const { actors } = await site.api.control.listActors({ atespace });
    expect(actors.find(({ metadata }) => metadata?.name === 'exact')?.status?.crash?.message).toContain(
      `${odd}\n?$1`,
    );
  });
});

describe('the disk limit', () => {
  const limit = (name: string, maxDisk: string) =>
    site.api.settings.applyActorSettings({ settings: { metadata: ref(name), maxDisk, recover: 'auto' } });

  /** Gives the message of the crash. The answer to the request may or may not get out first. */
  async function overfill(name: string, expression: string) {
    await site.createActor(name);
    await limit(name, '16Mi');
    expect(await site.count(name)).toEqual({ memory: 1, file: 1 });
    await site.call(name, { path: '/run', method: 'POST', body: expression }).catch(() => {});
    await site.untilState(name, 'CRASHED');
    const last = (await site.commitsOf('actor', ref(name))).at(-1).state;
    expect(last.crashReason).toBe('DISK_LIMIT_EXCEEDED');
    return last.crash.message;
  }
  afterEach(() => site.deleteActors());

  it('cannot be set past the ceiling', async () => {
    await site.createActor('a');
    const template = { settings: { metadata: ref('workbench'), maxDisk: '17Gi' } };
    for (const call of [limit('a', '17Gi'), site.api.settings.applyTemplateSettings(template)].map(refusalOf))
      expect(await call).toMatchObject({
        code: 'INVALID_ARGUMENT',
        message: expect.stringContaining('16384Mi'),
      });
    expect((await limit('a', '16Gi')).changed).toBe(true);
  });

  it('stops a writer with all that it had, which can then delete but not add', async () => {
    const grow = `fs.appendFileSync('/data/big', Buffer.alloc(${24 * MiB}, 1))`;
    expect(await overfill('a', grow)).toMatch(/hold \d+ MiB in \d+ files.*allows 16 MiB.*saved as it stood/);
    // In spite of recover: auto.
    expect((await site.call('a')).body).toContain('has crashed');
    await revert('a');
    // The write may have been stopped in its middle, and then goes on.
    await limit('a', '32Mi');
    expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
    // More than an actor that starts over its limit may add.
    await site.run('a', `fs.appendFileSync('/data/big', Buffer.alloc(${4 * MiB}, 1))`);
    await limit('a', '16Mi');
    await site.untilState('a', 'CRASHED');
    await revert('a');
    expect(await site.run('a', `fs.statSync('/data/big').size`)).toBe(28 * MiB);
    await site.run('a', `fs.rmSync('/data/big')`);
    await suspend('a');
    expect(await site.count('a')).toEqual({ memory: 3, file: 3 });
  });

  it('counts files', async () => {
    const message = await overfill('a', `{ for (let n = 0; n < 1100; n++) fs.mkdirSync('/data/' + n) }`);
    expect(message).toContain('in 1024 files');
  });

  it('counts holes, and starts no actor that is far past its limit', async () => {
    expect(await overfill('a', `fs.ftruncateSync(fs.openSync('/data/holes', 'w'), ${1100 * MiB})`)).toMatch(
      /hold 110\d MiB/,
    );
    await revert('a');
    expect(await refusalOf(resume('a'))).toMatchObject({ reason: 'DISK_LIMIT_EXCEEDED' });
    expect(await site.stateOf('a')).toBe('SUSPENDED');
  });

  it('counts a deleted file that is open, and keeps the durable directories that gVisor cannot save memory with', async () => {
    const hide = `{ const fd = fs.openSync('/data/hidden', 'w'); fs.rmSync('/data/hidden'); fs.writeSync(fd, Buffer.alloc(${24 * MiB}, 1)) }`;
    expect(await overfill('a', hide)).toContain('Its memory could not be saved');
    await revert('a');
    expect(await site.count('a')).toEqual({ memory: 1, file: 2 });
  });
});

describe('a stored snapshot', () => {
  const keyNames = () =>
    withNats(async (nats) => {
      const names: string[] = [];
      for await (const { name } of readSealedValues(nats)) names.push(name);
      return names.join();
    });
  afterEach(() => site.deleteActors());

  it('is encrypted, with keys that are on no disk and for no idle worker, and is refused when forged', async () => {
    await site.createActor('a');
    const marker = await site.run(
      'a',
      `{ const text = require('crypto').randomBytes(3e5); fs.writeFileSync('/data/noise', text); return text.toString('hex', 9000, 9032) }`,
    );
    await suspend('a');
    const holding = (directory: string, bytes: Uint8Array) =>
      filesUnder(directory).filter(
        (file) => fs.existsSync(file) && fs.readFileSync(file).includes(Buffer.from(bytes)),
      );
    const noise = Buffer.from(marker, 'hex');
    expect(holding(await decodeStoredSnapshot(site.torpor, ref('a')), noise)).not.toEqual([]);
    expect(holding(inData('store/snapshots'), noise)).toEqual([]);

    const { snapshot, keys } = await openStoredSnapshot(site.torpor, ref('a'));
    const secret = Buffer.from(keys[0].secret);
    for (const form of [secret, Buffer.from(secret.toString('base64')), Buffer.from(secret.toString('hex'))])
      for (const folder of ['workers/worker-0/handover', 'nats', 'logs'])
        expect(holding(inData(folder), form)).toEqual([]);
    const actor = { ...ref('a'), uid: (await site.getActor('a')).metadata?.uid };
    await withNats(async (nats) => {
      const bus = new Bus(nats, workerAddress('worker-0'));
      const { getStartKeys, getUploadKeys } = SnapshotKeyService.method;
      const calls = [
        bus.call(getStartKeys, { actor, epoch: 1 }),
        bus.call(getUploadKeys, { actor, snapshotId: snapshot.id }),
      ];
      for (const call of calls.map(refusalOf)) expect((await call).code).toBe('PERMISSION_DENIED');
    });

    const manifest = inData('store/snapshots', snapshot.id, 'manifest');
    const plain = fs.readFileSync(
      join(__dirname, '../libs/snapshots/fixtures/version-1/snapshots/child/manifest'),
      'latin1',
    );
    fs.writeFileSync(manifest, plain.replace('"child"', `"${snapshot.id}"`), 'latin1');
    await eventually(() =>
      expect([...fs.readdirSync(onWorker('captures')), ...fs.readdirSync(onWorker('cache'))]).toEqual([]),
    );
    expect((await refusalOf(resume('a'))).message).toContain(`${snapshot.id}/manifest" is damaged`);
  });

  it("keeps its atespace's key for as long as a borrower needs it, and no longer", async () => {
    const { control } = site.api;
    const [{ metadata }, own] = await Promise.all([
      control.createAtespace({ atespace: { metadata: { name: 'lender' } } }),
      control.getAtespace({ atespace: { name: atespace } }),
    ]);
    const lent = { atespace: 'lender', name: 'origin' };
    const headers = { 'ate-target-actor': 'lender/origin' };
    const actorTemplate = ref('workbench');
    await control.createActor({ actor: { metadata: lent, actorTemplate } });
    await site.api.settings.applyActorSettings({ settings: { metadata: lent, start: 'golden' } });
    const owners = async (actor: typeof lent) =>
      new Set((await openStoredSnapshot(site.torpor, actor)).keys.map(({ keyId }) => keyId.split('.')[0]));
    expect(await owners(lent)).toEqual(new Set([own.metadata?.uid]));

    await site.json('origin', {
      headers,
      path: '/run',
      method: 'POST',
      body: `fs.writeFileSync('/data/big', require('crypto').randomBytes(2e7))`,
    });
    await control.suspendActor({ actor: lent });
    await control.createTag({ tag: { metadata: lent, sourceActor: lent, scope: TagScope.PUBLISHED } });
    await control.createActor({ actor: { metadata: ref('clone'), actorTemplate, sourceTag: lent } });
    await control.deleteActor({ actor: lent });
    await control.deleteTag({ tag: lent });
    await control.deleteAtespace({ atespace: { name: 'lender' } });
    await site.api.storage.collectGarbage({});

    await site.count('clone');
    await suspend('clone');
    expect(await owners(ref('clone'))).toEqual(new Set([own.metadata?.uid, metadata?.uid]));
    await site.api.storage.collectGarbage({});
    expect(await site.run('clone', `fs.readFileSync('/data/big').length`)).toBe(2e7);
    expect(await keyNames()).toContain(metadata?.uid);
    await site.deleteActors();
    await eventually(async () => expect(await keyNames()).not.toContain(metadata?.uid));
    expect(await keyNames()).toContain(own.metadata?.uid);
  });

  it('has a reason of its own when its key is lost, in a wake and in the check', async () => {
    await site.createActor('a');
    const { metadata } = await site.api.control.getAtespace({ atespace: { name: atespace } });
    await withNats(async ({ connection }) =>
      (await connection.jetstreamManager()).streams.purge('KV_TORPOR_VAULT', {
        filter: `$KV.TORPOR_VAULT.snapshot-keys.${metadata?.uid}`,
      }),
    );
    await eventually(() => expect(fs.readdirSync(onWorker('cache'))).toEqual([]));
    expect((await refusalOf(resume('a'))).message).toContain('which the vault lacks');
    expect((await site.commitsOf('actor', ref('a'))).at(-1).state.crashReason).toBe('SNAPSHOT_KEY_MISSING');
    expect((await site.torpor.cli('check')).stdout).toContain('which the vault lacks');
  });
});
