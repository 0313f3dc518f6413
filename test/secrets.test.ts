import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openAuditStream } from '#audit';
import { Nats } from '#messaging';
import { connect, RegistryStatus_State as State } from '#sdk';
import {
  decodeStoredSnapshot,
  describeWithPrograms,
  eventually,
  Installation,
  Layout,
  placeRegistry,
  ref,
  refusalOf,
  registryLogin,
  temporaryDirectory,
} from '#test-harness';
import { packageRoot } from '#toolchain';
import { readSealedValues } from '#vault';

const site = new Installation();
const closers: (() => unknown)[] = [];
let nats: Nats;
let registry: Awaited<ReturnType<typeof placeRegistry>>;
const scratch = temporaryDirectory();

/** Every value that must stay secret has this in it. */
const mark = 'hush-7f3a9c';

beforeAll(async () => {
  registry = await placeRegistry({ needsLogin: true });
  const auth = btoa(`${registryLogin.username}:${registryLogin.password}`);
  // It notes its arguments, and then is the real one.
  file('skopeo', `#!/bin/sh\necho "$@" >> "$0.calls"\nPATH="\${PATH#*:}" exec skopeo "$@"\n`);
  const env = {
    PATH: `${scratch}:${process.env.PATH}`,
    TORPOR_REVEALS_PER_MINUTE: '12',
    TORPOR_REGISTRIES: `http://${registry.host}`,
    TORPOR_REGISTRY_AUTH_FILE: file(
      'auth.json',
      JSON.stringify({ auths: { [`${registry.host}/common`]: { auth } } }),
    ),
  };
  await site.start({ args: ['--workers', '1'], env });
  nats = await Nats.connect(site.torpor.connection().nats);
  await site.api.control.createAtespace({ atespace: { metadata: { name: 'other' } } });
  await put('db', { password: `${mark}-one`, user: 'shop' });
  await put('house', { key: `${mark}-house` });
  await site.api.configMaps.createConfigMap({ configMap: { metadata: ref('app'), data: { mode: 'fast' } } });
  await site.createTemplate(
    'workbench',
    {},
    { command: ['node', '-e', 'seenAtBoot = fs.readdirSync("/run/torpor/secrets"); require("./server.js")'] },
  );
  await site.api.settings.applyTemplateSettings({
    settings: {
      metadata: ref('workbench'),
      secrets: [{ name: 'db' }, { name: 'house', shared: true }],
      configMaps: [{ name: 'app' }],
    },
  });
  await site.untilGolden('workbench');
});

afterAll(async () => {
  for (const close of closers) close();
  await nats?.connection.close();
  await site.stop();
  registry?.release();
});

function file(name: string, content: string) {
  writeFileSync(join(scratch, name), content, { mode: 0o755 });
  return join(scratch, name);
}

/** Gives what it printed, and throws with its complaint if it fails. */
const cli = (line: string, input = '') =>
  execFileSync(
    process.execPath,
    [join(packageRoot(), 'dist/apps/cli/src/main.js'), ...line.split(' '), '--data', site.torpor.data],
    { input, encoding: 'utf8', stdio: 'pipe', env: {} },
  );

const put = (name: string, stringData: Record<string, string>, atespace = 'test') =>
  site.api.secrets.createSecret({ secret: { metadata: { atespace, name }, stringData } });
const suspend = (name: string) => site.api.control.suspendActor({ actor: ref(name) });
const mount = (name: string, ...secrets: object[]) =>
  site.api.settings.applyActorSettings({ settings: { metadata: ref(name), secrets } });
const read = (name: string, path: string) => site.run(name, `fs.readFileSync("/run/torpor/${path}", "utf8")`);
const list = (name: string, path: string) => site.run(name, `fs.readdirSync("/run/torpor/${path}").sort()`);

async function userWith(name: string, ...policies: { policy: string; atespace?: string }[]) {
  await site.api.access.createUser({ user: { metadata: { name }, policies } });
  const { secret: token } = await site.api.access.createToken({ user: name });
  const client = connect({ endpoint: site.torpor.connection().grpc, token });
  closers.push(client.close);
  return client;
}

async function valuesInVault(name: string) {
  let count = 0;
  for await (const value of readSealedValues(nats))
    if (value.name.startsWith(`values.secret.test.${name}.`)) count++;
  return count;
}

const audited = (action: string) => site.auditEntries({ action });

const filesWith = (text: string, directory: string) =>
  readdirSync(directory, { recursive: true, encoding: 'utf8' }).filter((path) => {
    const file = join(directory, path);
    return statSync(file, { throwIfNoEntry: false })?.isFile() && readFileSync(file).includes(text);
  });

describe('a secret', () => {
  it('has versions that can be listed, revealed and rolled back, and is destroyed with them', async () => {
    const { secrets } = site.api;
    const secret = ref('api');
    expect(await put('api', { token: `${mark}-1` })).toMatchObject({ created: true, changed: true });
    expect(await put('api', { token: `${mark}-1` })).toMatchObject({ created: false, changed: false });
    const bytes = Uint8Array.of(0, 255, 1);
    await secrets.createSecret({
      secret: { metadata: secret, stringData: { token: `${mark}-2` }, data: { bytes } },
    });
    const shown = (await secrets.getSecret({ secret })).secret;
    expect([shown?.status?.keys, shown?.stringData, shown?.data]).toEqual([['bytes', 'token'], {}, {}]);
    expect([...((await secrets.revealSecret({ secret })).secret?.data.bytes ?? [])]).toEqual([...bytes]);
    expect((await secrets.revealSecret({ secret, version: 1n })).secret?.stringData).toEqual({
      token: `${mark}-1`,
    });

    await secrets.rollBackSecret({ secret, version: 1n });
    expect((await secrets.revealSecret({ secret })).secret?.stringData).toEqual({ token: `${mark}-1` });
    const { versions } = await secrets.listSecretVersions({ secret });
    expect(versions.map(({ version, rolledBackTo }) => `${version}<${rolledBackTo}`)).toEqual([
      '3<1',
      '2<0',
      '1<0',
    ]);
    expect((await refusalOf(secrets.rollBackSecret({ secret, version: 9n }))).message).toContain('1 to 3');

    expect(await valuesInVault('api')).toBe(2);
    await secrets.deleteSecret({ secret });
    expect(await valuesInVault('api')).toBe(0);
    expect((await put('api', { token: 'anew' })).secret?.status?.version).toBe(1n);
  });

  it('loses none of the writes that race, and keeps the values of its last 20 versions', async () => {
    for (let round = 0; round < 6; round++)
      await Promise.all([1, 2, 3, 4].map((writer) => put('busy', { value: `${round}.${writer}` })));
    const { versions } = await site.api.secrets.listSecretVersions({ secret: ref('busy') });
    expect([versions.length, versions[0]?.version]).toEqual([20, 24n]);
    await eventually(async () => expect(await valuesInVault('busy')).toBe(20));
  });

  it('holds 1 MiB and no more', async () => {
    const full = 'x'.repeat(2 ** 20);
    await put('large', { full });
    expect(
      (await site.api.secrets.revealSecret({ secret: ref('large') })).secret?.stringData.full === full,
    ).toBe(true);
    expect((await refusalOf(put('large', { full, more: 'x' }))).message).toContain('1 MiB');
    expect((await refusalOf(put('large', { [`../${mark}`]: 'x' }))).message).not.toContain(mark);
  });

  it('is revealed on the record, and at a rate for each caller', async () => {
    const { secrets } = await userWith('greedy', { policy: 'admin' });
    const reveal = () => secrets.revealSecret({ secret: ref('db'), key: 'user' });
    const outcomes = await Promise.allSettled(Array.from({ length: 30 }, reveal));
    const refusals = outcomes.flatMap((outcome) => (outcome.status === 'rejected' ? outcome.reason : []));
    expect(refusals[0]).toMatchObject({
      code: 'RESOURCE_EXHAUSTED',
      message: expect.stringContaining('"reveals"'),
    });
    const entries = (await audited('reveal')).filter(({ principal }) => principal.endsWith('greedy'));
    expect(entries.length).toBe(30 - refusals.length);
    expect(entries[11]).toMatchObject({ atespace: 'test', resourceRef: 'db', metadata: { key: 'user' } });
    expect(
      (await site.api.secrets.revealSecret({ secret: ref('db'), key: 'user' })).secret?.stringData,
    ).toEqual({ user: 'shop' });
  });
});

describe('mounts', () => {
  afterEach(() => site.deleteActors());

  it('are absent from the golden snapshot and from an actor that never read them, and cannot be written', async () => {
    await site.createActor('quiet');
    expect(await site.run('quiet', 'seenAtBoot')).toEqual([]);
    expect(await list('quiet', 'secrets')).toEqual(['db', 'house']);
    expect(await read('quiet', 'config/app/mode')).toBe('fast');
    expect(await site.run('quiet', 'fs.writeFileSync("/run/torpor/secrets/db/user", "x")')).toBe('EROFS');
    await suspend('quiet');
    const snapshot = await decodeStoredSnapshot(site.torpor, ref('quiet'));
    expect(filesWith('seenAtBoot', snapshot)).not.toEqual([]);
    expect(filesWith(mark, snapshot)).toEqual([]);
    expect((await audited('mount')).map(({ resourceRef }) => resourceRef).sort()).toEqual(['db', 'house']);
  });

  it('are fresh at each wake, which also works when what was open has gone', async () => {
    await put('short', { kept: 'old', dropped: 'old' });
    await site.createActor('reader');
    await mount('reader', { name: 'short', optional: true });
    const held = (index: number) => `fs.readSync(open[${index}], Buffer.alloc(9), 0, 9, 0)`;
    await site.run(
      'reader',
      '(process.chdir("/run/torpor/secrets/short"), open = ["kept", "dropped"].map((key) => fs.openSync(key)))',
    );
    await suspend('reader');

    await put('short', { kept: 'newer' });
    expect(await read('reader', 'secrets/short/kept')).toBe('newer');
    expect(await list('reader', 'secrets/short')).toEqual(['kept']);
    expect(await site.run('reader', `[${held(0)}, ${held(1)}]`)).toEqual([5, 0]);
    await site.api.control.pauseActor({ actor: ref('reader') });
    expect(
      filesWith(
        mark,
        join(
          site.torpor.data,
          'workers',
          readdirSync(join(site.torpor.data, 'workers'))[0] ?? '',
          'captures',
        ),
      ),
    ).toEqual([]);

    await site.api.secrets.deleteSecret({ secret: ref('short') });
    expect(await list('reader', 'secrets')).toEqual(['db', 'house']);
    await suspend('reader');
    await site.api.settings.deleteActorSettings({ actor: ref('reader') });
    expect(await site.run('reader', `[${held(0)}, ${held(1)}]`)).toEqual([0, 0]);
  });

  it('keep an actor asleep, and unharmed, while a secret or key is missing', async () => {
    await site.createActor('waiting');
    await put('early', { key: 'x' });
    await mount('waiting', { name: 'early' }, { name: 'late', directory: 'db', keys: ['wanted'] });
    const refusal = () => refusalOf(site.api.control.resumeActor({ actor: ref('waiting') }));
    expect(await refusal()).toMatchObject({
      reason: 'CANNOT_MOUNT',
      message: expect.stringContaining('"test/late"'),
    });
    await put('late', { another: 'x' });
    expect((await refusal()).message).toContain('the key "wanted"');
    expect(await site.stateOf('waiting')).toBe('SUSPENDED');
    await put('late', { another: 'x', wanted: 'y' });
    expect(await list('waiting', 'secrets/db')).toEqual(['wanted']);
    const { entries } = await site.api.audit.listAuditEntries({ action: 'mount', resourceRef: 'early' });
    expect(entries).toHaveLength(1);
  });

  it("give another atespace's actor only what the template shares", async () => {
    const metadata = { atespace: 'other', name: 'guest' };
    await site.api.control.createActor({ actor: { metadata, actorTemplate: ref('workbench') } });
    const body = '["secrets", "config"].map((path) => fs.readdirSync("/run/torpor/" + path))';
    const headers = { 'ate-target-actor': 'other/guest' };
    expect(await site.json('guest', { path: '/run', method: 'POST', body, headers })).toEqual([
      ['house'],
      ['app'],
    ]);
    await site.api.control.deleteActor({ actor: metadata, anyState: true });
  });

  it('need "use", which does not pass to a later atespace of the same name', async () => {
    const lender = { name: 'lender' };
    await site.api.control.createAtespace({ atespace: { metadata: lender } });
    await put('lent', { key: 'first' }, 'lender');
    await site.createActor('borrower');
    const tenant = await userWith('tenant', { policy: 'readwrite', atespace: 'test' });
    const lent = { atespace: 'lender', name: 'lent' };
    for (const field of ['secrets', 'configMaps']) {
      const applying = tenant.settings.applyActorSettings({
        settings: { metadata: ref('borrower'), [field]: [lent] },
      });
      expect((await refusalOf(applying)).message).toContain('"use"');
    }
    const rules = [{ resource: 'actor', verbs: ['update'] }];
    await site.api.access.createPolicy({ policy: { metadata: { name: 'editing' }, rules } });
    const editor = await userWith('editor', { policy: 'editing' });
    const own = { settings: { metadata: ref('borrower'), secrets: [{ name: 'db' }] } };
    expect((await refusalOf(editor.settings.applyActorSettings(own))).message).toContain('"use" on secret');
    await mount('borrower', lent);
    expect(await read('borrower', 'secrets/lent/key')).toBe('first');
    await suspend('borrower');

    expect((await refusalOf(site.api.control.deleteAtespace({ atespace: lender }))).message).toContain(
      'lender/lent',
    );
    await site.api.secrets.deleteSecret({ secret: lent });
    await site.api.control.deleteAtespace({ atespace: lender });
    await site.api.control.createAtespace({ atespace: { metadata: lender } });
    await put('lent', { key: "a stranger's" }, 'lender');
    expect((await refusalOf(site.api.control.resumeActor({ actor: ref('borrower') }))).reason).toBe(
      'CANNOT_MOUNT',
    );
  });
});

describe('the CLI', () => {
  it('takes values from every source, and shows them only to reveal', () => {
    const sources = `--from-literal a=x=y --from-file ${file('b.pem', 'b\r\n')} --from-file c=- --from-env-file ${file('env', 'D="d"\r\n')}`;
    expect(cli(`create secret test/cli ${sources}`, `${mark}\n`)).toBe('secret test/cli created\n');
    expect(cli('get secrets -a test')).toMatch(/cli +1 +D,a,b\.pem,c /);
    const revealed = cli('reveal secret test/cli -o json');
    expect(JSON.parse(revealed).stringData).toEqual({ a: 'x=y', 'b.pem': 'b\r\n', c: `${mark}\n`, D: 'd' });
    expect(cli('apply -f -', revealed)).toBe('secret test/cli unchanged\n');
  });

  it('applies manifests, and rolls back', () => {
    const manifest = `
      { kind: ConfigMap, metadata: { name: tuned }, data: { mode: fast } }\n---
      { kind: Secret, metadata: { name: cli }, stringData: { pin: 0123 }, data: { c: aGk= } }`;
    expect(cli('apply -a test -f -', manifest)).toBe(
      'secret test/cli updated\nconfigmap test/tuned created\n',
    );
    expect(JSON.parse(cli('get configmap test/tuned -o json')).data).toEqual({ mode: 'fast' });
    expect(cli('rollback secret test/cli --to 1')).toContain('as version 3');
    expect(cli('history secret test/cli')).toMatch(/^3 .* 1\n2 .*c,pin/m);
    expect(cli('reveal secret test/cli --key pin --at-version 2')).toBe('0123');
  });
});

describeWithPrograms('registry logins', ['skopeo', 'docker-registry'], () => {
  beforeAll(() => registry.start());
  afterAll(() => registry.stop());

  async function push(name: string) {
    const layout = new Layout();
    file('word', name);
    const layer = layout.blob('layer.v1.tar', execFileSync('tar', ['-cC', scratch, 'word']));
    const architecture = process.arch === 'x64' ? 'amd64' : process.arch;
    const config = layout.blob('config.v1+json', {
      os: 'linux',
      architecture,
      rootfs: { type: 'layers', diff_ids: [layer.digest] },
    });
    await registry.push(layout.publish(layout.document('manifest', { config, layers: [layer] })), name);
    return `${registry.host}/${name}`;
  }

  it('are tested, replaced and used for their own atespace alone', async () => {
    const name = await push('team/data:v1');
    const login = `--username ${registryLogin.username} --password-stdin`;
    cli(`registry add test/team --host ${registry.host}/team ${login}`, `${mark}-wrong\n`);
    expect(() => cli('registry test test/team')).toThrow('refuses the login');
    expect(cli('registry status -a test')).toMatch(/team +REFUSED/);
    cli(`registry update test/team ${login}`, `${registryLogin.password}\r\n`);
    expect(cli('registry test test/team')).toBe('registry test/team works\n');

    const { reference } = await site.api.images.resolveImage({ atespace: 'test', name });
    const volumes = [{ name: 'data', image: { reference } }];
    await site.createTemplate('private', { volumes });
    await site.createActor('private', 'private');
    expect(await site.run('private', 'fs.readFileSync("/data/word", "utf8")')).toBe('team/data:v1');
    await site.deleteActors();

    expect((await refusalOf(site.api.images.resolveImage({ atespace: 'other', name }))).reason).toBe(
      'IMAGE_NOT_FOUND',
    );
    const stranger = await userWith('stranger', { policy: 'readwrite', atespace: 'other' });
    const actor = { atespace: 'other', name: 'private' };
    await stranger.control.createActorTemplate({
      actorTemplate: site.templateSpec('private', { metadata: actor, volumes }),
    });
    await stranger.control.createActor({ actor: { metadata: actor, actorTemplate: actor } });
    expect((await refusalOf(stranger.control.resumeActor({ actor }))).message).toContain('does not give out');
    expect((await stranger.registries.listRegistries({})).registries).toEqual([]);

    await site.api.registries.deleteRegistry({ registry: ref('team') });
    expect((await refusalOf(site.api.images.resolveImage({ atespace: 'test', name }))).reason).toBe(
      'IMAGE_NOT_FOUND',
    );
  });

  it("of the operator's file serve every atespace, and tell an outage from a refusal", async () => {
    const name = await push('common/data:v1');
    expect((await site.api.images.resolveImage({ atespace: 'other', name })).reference).toContain('@sha256:');
    const [seeded] = (await site.api.registries.listRegistries({})).registries;
    expect(seeded).toMatchObject({ host: `${registry.host}/common`, status: { state: State.WORKING } });
    const request = { registry: { name: seeded?.metadata?.name } };
    expect((await refusalOf(site.api.registries.deleteRegistry(request))).reason).toBe('REGISTRY_IS_SEEDED');
    await registry.stop();
    expect((await site.api.registries.testRegistry(request)).registry?.status?.state).toBe(State.UNREACHABLE);
  });

  it("never appear on skopeo's command line", () => {
    const calls = readFileSync(join(scratch, 'skopeo.calls'), 'utf8');
    for (const command of ['login', 'inspect', 'copy']) expect(calls).toContain(`${command} --authfile`);
    expect(calls).not.toMatch(new RegExp(`${mark}|${registryLogin.username}`));
  });
});

it('leaves no value in the data directory, the log, Postgres or the output, and the log verifies', async () => {
  await site.api.secrets.listSecrets({});
  const holders = (text: string) =>
    execFileSync(
      'sh',
      ['-c', 'grep -rlF -D skip --exclude-dir=images --exclude-dir=store -- "$0" . || true', text],
      { cwd: site.torpor.data, encoding: 'utf8' },
    );
  // The search does find a key's name, in both places.
  expect(holders('wanted')).toMatch(/^\.\/nats\//m);
  await eventually(() => expect(holders('wanted')).toMatch(/^\.\/postgres\//m));
  expect(holders(mark)).toBe('');
  expect(site.torpor.output()).not.toContain(mark);
  expect(await site.torpor.cli('replay', '--verify')).toMatchObject({ code: 0 });
});

it('reveals nothing that cannot be audited', async () => {
  const { manager, name } = await openAuditStream(nats);
  await manager.streams.update(name, { max_msg_size: 1 });
  expect((await refusalOf(site.api.secrets.revealSecret({ secret: ref('db') }))).reason).toBe(
    'AUDIT_UNAVAILABLE',
  );
});
