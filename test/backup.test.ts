import { cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { createLocalJWKSet, jwtVerify } from 'jose';
import { backUp } from '#backup';
import { allBackups, backupKind, backups } from '#domain';
import { EventLog, Resources } from '#event-store';
import { Nats } from '#messaging';
import { DirectoryStore, type ObjectBody } from '#object-store';
import { TagScope } from '#protocol';
import {
  eventually,
  Installation,
  ref,
  refusalOf,
  spawnCli,
  temporaryDirectory,
  useInstallation,
} from '#test-harness';

const old = useInstallation({ args: ['--workers', '1'] });
const restored = new Installation();
const place = join(temporaryDirectory(), 'backup');
const data = join(temporaryDirectory(), 'restored');
let nats: Nats;
let token: string;
/** The counts that the busy actor had been suspended at before the backup began, and after its log was copied. */
const saved = { least: 0, most: 0 };

beforeAll(async () => {
  nats = await Nats.connect(old.torpor.connection().nats);
});
afterAll(() => Promise.all([nats.connection.close(), restored.stop()]));

const keyFile = () => join(old.torpor.data, 'master-key');
const restoreArguments = (from: string, into: string) => [
  'restore',
  from,
  '--data',
  into,
  '--master-key-file',
  keyFile(),
];
const suspend = (name: string) => old.api.control.suspendActor({ actor: ref(name) });
const putSecret = (name: string, key: string) =>
  old.api.secrets.createSecret({ secret: { metadata: ref(name), stringData: { key } } });
const snapshotsIn = (root: string) => readdirSync(join(root, 'snapshots'));
const isStored = (snapshot: string) => snapshotsIn(join(old.torpor.data, 'store')).includes(snapshot);
const snapshotOf = async (name: string) => (await old.commitsOf('actor', ref(name))).at(-1).state.snapshot.id;

async function countAndSuspend(name: string) {
  const { memory } = await old.count(name);
  await suspend(name);
  return memory;
}

it('backs up under traffic, and holds off the collection of what it has yet to copy', async () => {
  for (const name of ['sleeper', 'busy', 'doomed', 'running', 'paused']) await old.createActor(name);
  await Promise.all(['sleeper', 'doomed', 'running'].map(countAndSuspend));
  await Promise.all(['running', 'paused'].map((name) => old.api.control.resumeActor({ actor: ref(name) })));
  await old.count('running');
  await old.api.control.pauseActor({ actor: ref('paused') });
  await old.api.control.createTag({
    tag: { metadata: ref('once'), sourceActor: ref('sleeper'), scope: TagScope.ATESPACE },
  });
  const { metadata } = await old.getActor('sleeper');
  const subject = { actor: ref('sleeper'), actorUid: metadata?.uid, audience: ['shop'] };
  token = (await old.api.control.mintActorJWT(subject)).actorJwt;
  const doomed = await snapshotOf('doomed');
  for (const name of ['changed', 'doomed']) await putSecret(name, 'before');

  saved.least = saved.most = await countAndSuspend('busy');
  let isOver = false;
  const traffic = (async () => {
    while (!isOver) saved.most = await countAndSuspend('busy');
  })();
  let meddling: Promise<void> | undefined;
  async function meddle() {
    await old.api.control.deleteActor({ actor: ref('doomed') });
    await old.createActor('late');
    await old.api.secrets.deleteSecret({ secret: ref('doomed') });
    await putSecret('changed', 'during');
    expect((await refusalOf(old.api.storage.collectGarbage({}))).reason).toBe('BACKUP_UNDER_WAY');
    await eventually(async () => {
      const manager = await nats.connection.jetstreamManager();
      const collector = await manager.consumers.info('TORPOR_EVENTS', 'collect-after-actor');
      expect(collector.num_pending + collector.num_ack_pending).toBe(0);
    });
  }
  // Its log is copied by the time that the vault is written, and no object is yet.
  class MeddledStore extends DirectoryStore {
    override async put(key: string, body: ObjectBody) {
      if (key.startsWith('vault')) meddling = meddle();
      await meddling;
      return super.put(key, body);
    }
  }
  const stores = new Map([['', new DirectoryStore(join(old.torpor.data, 'store'))]]);
  const task = { signal: new AbortController().signal, onProgress() {} };
  const { manifest } = await backUp({ nats, stores }, new MeddledStore(place), task).finally(() => {
    isOver = true;
    return traffic;
  });

  expect(manifest.faults).toEqual([]);
  expect(snapshotsIn(join(place, 'stores/0'))).toContain(doomed);
  await eventually(() => expect(isStored(doomed)).toBe(false));
});

it('collects again once the hold of a backup that died has expired', async () => {
  const resources = new Resources(await EventLog.open(nats));
  const holdUntil = (ms: number) =>
    resources.execute(backupKind, allBackups, (record) =>
      backups.start(record, { backupId: 'dead', expireTime: timestampFromMs(ms) }),
    );
  await holdUntil(Date.now() + 3600_000);
  const snapshot = await snapshotOf('busy');
  await old.api.control.deleteActor({ actor: ref('busy') });
  expect((await old.torpor.cli('gc')).stderr).toContain('while the backup dead is under way');
  expect(isStored(snapshot)).toBe(true);

  await holdUntil(Date.now());
  await old.api.storage.collectGarbage({});
  expect(isStored(snapshot)).toBe(false);
});

it('says what a backup lacks, and writes over no other', async () => {
  const second = temporaryDirectory();
  const { code, stdout } = await old.torpor.cli('backup', second);
  expect([code, stdout]).toEqual([
    0,
    expect.stringMatching(/master key is not in it.*\nOf 2 running or paused actors/),
  ]);
  expect(await old.torpor.cli('backup', second)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('not empty'),
  });
});

it('refuses a wrong key, a damaged, unfinished or newer backup and an installation in use, and changes nothing', async () => {
  const refused = async (args: string[], why: string, env = {}) => {
    expect(await spawnCli(args, env).ended).toMatchObject({ code: 1, stderr: expect.stringContaining(why) });
    expect(existsSync(data)).toBe(false);
  };
  await refused(['restore', place, '--data', data], 'does not hold the master key');
  await refused(['restore', place, '--data', data], 'does not open', { TORPOR_MASTER_KEY: 'k'.repeat(32) });
  await refused(['backup', join(old.torpor.data, 'store/snapshots/b'), '--data', old.torpor.data], 'inside');
  await refused(restoreArguments(place, old.torpor.data), 'NATS has an event log already');

  const copy = temporaryDirectory();
  cpSync(place, copy, { recursive: true });
  const object = `stores/0/snapshots/${await snapshotOf('sleeper')}/manifest`;
  writeFileSync(join(copy, object), readFileSync(join(copy, object)).reverse());
  await refused(restoreArguments(copy, data), `"${object}" does not match its checksum`);
  writeFileSync(join(copy, 'backup.json'), '{"format": "torpor-backup", "version": 2}');
  await refused(restoreArguments(copy, data), 'Upgrade Torpor');
  rmSync(join(copy, 'backup.json'));
  await refused(restoreArguments(copy, data), 'never finished');
});

it('verifies a backup with no installation, whatever the variables name', async () => {
  const args = ['restore', place, '--verify-only', '--master-key-file', keyFile()];
  expect(await spawnCli(args, { TORPOR_ENDPOINT: old.torpor.connection().grpc }).ended).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Verified the backup'),
  });
});

it('does not start on a restore that was killed, and finishes that when it is run again', async () => {
  const { child, ended } = spawnCli(restoreArguments(place, data));
  const watch = setInterval(() => existsSync(join(data, 'store/log-id')) && child.kill('SIGKILL'), 1);
  await ended.finally(() => clearInterval(watch));
  const early = await spawnCli(['up', '--data', data, '--port', '0', '--no-demo']).ended;
  expect(early).toMatchObject({ code: 1, stderr: expect.stringContaining('has not finished') });

  const { code, stdout } = await spawnCli(restoreArguments(place, data)).ended;
  expect([code, stdout]).toEqual([0, expect.stringContaining('came back CRASHED')]);
});

it('comes back as it was at the backup, with what was on a worker crashed', async () => {
  await old.stop();
  await restored.start({ data, args: ['--workers', '1'] });
  const { control, check } = restored.api;
  expect(await check.check({ deep: true })).toMatchObject({ findings: [], consistent: true });
  expect((await restored.torpor.cli('replay', '--verify')).code).toBe(0);
  expect((await refusalOf(restored.getActor('late'))).code).toBe('NOT_FOUND');
  const actionsOn = async (filter: object) =>
    (await restored.api.audit.listAuditEntries(filter)).entries.map(({ action }) => action);
  expect(await actionsOn({ resourceRef: 'paused' })).toEqual(['pause', 'resume', 'create']);
  expect(await actionsOn({ resource: 'backup' })).toEqual(['restore', 'create']);
  for (const name of ['changed', 'doomed']) {
    const { secret } = await restored.api.secrets.revealSecret({ secret: ref(name) });
    expect(secret?.stringData).toEqual({ key: 'before' });
  }

  await control.createActor({
    actor: { metadata: ref('clone'), actorTemplate: ref('workbench'), sourceTag: ref('once') },
  });
  for (const name of ['sleeper', 'doomed', 'clone'])
    expect(await restored.count(name)).toEqual({ memory: 2, file: 2 });

  for (const name of ['running', 'paused']) {
    const { events } = (await restored.commitsOf('actor', ref(name))).at(-1);
    const crash = {
      reason: 'RESTORED_FROM_BACKUP',
      message: expect.stringContaining(`It was ${name.toUpperCase()}`),
    };
    expect(events).toEqual([{ type: 'ActorCrashed', data: { crash } }]);
  }
  await control.revertActor({ actor: ref('running') });
  expect(await restored.count('running')).toEqual({ memory: 2, file: 2 });
  if ((await restored.stateOf('busy')) === 'CRASHED') await control.revertActor({ actor: ref('busy') });
  const { memory } = await restored.count('busy');
  expect([memory > saved.least, memory <= saved.most + 1]).toEqual([true, true]);

  const keys = await (await fetch(`${restored.torpor.connection().http}/.well-known/jwks.json`)).json();
  expect((await jwtVerify(token, createLocalJWKSet(keys))).payload.aud).toEqual(['shop']);
  expect(JSON.stringify(await restored.commitsOf('worker', { atespace: '', name: 'worker-0' }))).toContain(
    'WorkerDeleted',
  );
});
