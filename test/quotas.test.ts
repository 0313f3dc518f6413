import { createHash, randomBytes } from 'node:crypto';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Redis } from 'ioredis';
import { Client } from 'pg';
import { packImage } from '#images';
import { ActorState, TagScope, uploadImage } from '#sdk';
import {
  atespace,
  eventually,
  processesOf,
  ref,
  refusalOf,
  temporaryDirectory,
  useInstallation,
} from '#test-harness';

const site = useInstallation({
  args: ['--workers', '1', '--slots', '2'],
  env: { TORPOR_QUOTA_ACTORS: '50', TORPOR_CAPTURE_RETRY_SECONDS: '1', TORPOR_LEASE_SECONDS: '60' },
});
const { whileDown } = processesOf(site);

const setQuota = (limits: object, name = atespace) =>
  site.api.quotas.applyQuota({ quota: { metadata: { name }, ...limits } });
const use = async () =>
  (await site.api.quotas.getQuota({ atespace: { name: atespace } })).quota?.status?.used;
const resume = (name: string) => site.api.control.resumeActor({ actor: ref(name) });
const suspend = (name: string) => site.api.control.suspendActor({ actor: ref(name) });
const describeActor = (name: string) => site.api.operator.describeActor({ actor: ref(name) });
const settle = (name: string, settings: object) =>
  site.api.settings.applyActorSettings({ settings: { metadata: ref(name), ...settings } });
const createActors = (...names: string[]) => Promise.all(names.map((name) => site.createActor(name)));
const refusedFor = (reason: string, name: string) => ({
  code: 'RESOURCE_EXHAUSTED',
  reason,
  message: expect.stringContaining(`"${name}"`),
});
const outcomesOf = async (calls: Promise<unknown>[]) =>
  (await Promise.allSettled(calls)).map((each) => ('reason' in each ? each.reason.reason : 'ok')).sort();
const torpor = async (...words: string[]) => {
  const { code, stdout, stderr } = await site.torpor.cli(...words);
  expect([code, stderr]).toEqual([0, '']);
  return stdout;
};

/** A request that stays in flight until the result is called. */
async function occupy(name: string) {
  const { outgoing, response } = site.open(name, { path: '/echo', method: 'POST' });
  outgoing.write('.');
  const ended = text(await response).catch(() => 'cut');
  return () => {
    outgoing.end();
    return ended;
  };
}

async function emptyPostgresAndRedis() {
  const { postgres: postgresUrl, redis: redisUrl } = site.torpor.connection();
  const url = new URL(postgresUrl);
  url.pathname = '/postgres';
  const postgres = new Client(url.href);
  await postgres.connect();
  await postgres.query('drop database torpor with (force)');
  await postgres.end();
  const redis = new Redis(redisUrl);
  await redis.flushall();
  redis.disconnect();
}

afterEach(async () => {
  await site.deleteActors();
  await setQuota({});
});

it('sets, shows and removes a quota, over the defaults', async () => {
  const manifest = join(temporaryDirectory(), 'quota.yaml');
  writeFileSync(manifest, 'kind: Quota\nmetadata: {name: test}\nrunningActors: 2\nstoredBytes: 1Gi\n');
  await site.createActor('a');

  expect(await torpor('apply', '-f', manifest)).toBe('quota test updated\n');
  await torpor('update', 'quota', 'test', '--max-awake', '1h', '--running-actors', 'default');

  expect(await torpor('get', 'quota', 'test')).toMatch(/\ntest +1\/50 +0 +[\d.]+Mi\/1Gi +1h\n$/);
  await torpor('delete', 'quota', 'test');
  const { quota } = await site.api.quotas.getQuota({ atespace: { name: atespace } });
  expect(quota?.status?.limits).toEqual({ $typeName: 'torpor.v1.QuotaLimits', actors: 50, maxAwake: '' });
  expect(await refusalOf(setQuota({ storedBytes: '-1Gi' }))).toMatchObject({ code: 'INVALID_ARGUMENT' });
});

it('admits exactly as many racing creates and resumes as it may, also once Postgres and Redis are emptied', async () => {
  await setQuota({ actors: 4, runningActors: 1 });
  const names = [...'abcdefghijkl'];

  expect(await outcomesOf(names.map((name) => site.createActor(name)))).toEqual([
    ...Array(8).fill('QUOTA_ACTORS'),
    ...Array(4).fill('ok'),
  ]);
  const created = (await site.api.control.listActors({ atespace })).actors.map((a) => `${a.metadata?.name}`);
  expect(await outcomesOf(created.map(resume))).toEqual([...Array(3).fill('QUOTA_RUNNING_ACTORS'), 'ok']);
  const { actors } = await site.api.control.listActors({ atespace });
  const sleeper = `${actors.find(({ status }) => status?.state === ActorState.SUSPENDED)?.metadata?.name}`;

  await emptyPostgresAndRedis();

  await eventually(async () => expect(await use()).toMatchObject({ actors: 4, runningActors: 1 }));
  expect(await refusalOf(site.createActor('more'))).toEqual(refusedFor('QUOTA_ACTORS', 'actors'));
  expect(await refusalOf(site.createActor(sleeper))).toMatchObject({ code: 'ALREADY_EXISTS' });
  expect(await refusalOf(resume(sleeper))).toEqual(refusedFor('QUOTA_RUNNING_ACTORS', 'runningActors'));
  expect(await site.call(sleeper)).toMatchObject({
    status: 429,
    headers: { 'retry-after': '1', 'torpor-reason': 'QUOTA_RUNNING_ACTORS' },
    body: expect.stringContaining('"runningActors"'),
  });
});

it("makes room within the running quota from the atespace's own idle actors", async () => {
  await setQuota({ runningActors: 1 });
  await createActors('a', 'b');
  await site.count('a');

  expect(await site.count('b')).toEqual({ memory: 1, file: 1 });

  await site.untilState('a', 'SUSPENDED');
  expect((await describeActor('a')).explanation).toContain('another actor needed the room');
});

it('counts shared data once and paused actors too, loses nothing when over, and leaves ways back', async () => {
  const golden = (await use())?.storedBytes ?? 0n;
  expect(golden).toBeGreaterThan(0n);
  await createActors('a', 'b');
  await site.run('a', 'fs.writeFileSync("/data/big", require("crypto").randomBytes(8 << 20))');
  expect(await use()).toMatchObject({ storedBytes: golden });
  await site.api.control.pauseActor({ actor: ref('a') });
  expect((await use())?.storedBytes).toBeGreaterThan(golden + (8n << 20n));
  await suspend('a');
  const stored = (await use())?.storedBytes ?? 0n;
  const tag = (name: string) =>
    site.api.control.createTag({
      tag: { metadata: ref(name), sourceActor: ref('a'), scope: TagScope.PUBLISHED },
    });
  await tag('first');
  expect(await use()).toMatchObject({ storedBytes: stored });

  await setQuota({ storedBytes: `${stored + 1n}` });
  await site.count('a');
  await suspend('a');

  const tooMuch = refusedFor('QUOTA_STORED_BYTES', 'storedBytes');
  expect(await refusalOf(tag('second'))).toEqual(tooMuch);
  expect(await refusalOf(site.createTemplate('another'))).toEqual(tooMuch);
  await eventually(async () =>
    expect(
      JSON.stringify((await site.commitsOf('atespace', { atespace: '', name: atespace })).at(-1)),
    ).toContain('AtespaceStorageMeasured'),
  );
  expect(await site.call('a')).toMatchObject({ status: 507, body: expect.stringContaining('"storedBytes"') });
  expect(await refusalOf(resume('b'))).toEqual(tooMuch);
  await resume('a');
  expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
  await site.run('a', 'fs.unlinkSync("/data/big")');
  await suspend('a');
  await site.api.control.deleteTag({ tag: ref('first') });
  await eventually(async () => expect(await site.count('a')).toEqual({ memory: 3, file: 3 }));
});

it("counts an atespace's images, and holds its golden builds to its quota", async () => {
  const directory = temporaryDirectory();
  writeFileSync(join(directory, 'noise'), randomBytes(100_000));
  const image = await packImage({ directory, programs: [], scratch: temporaryDirectory() });
  const deleteImage = () => site.api.images.deleteImage({ atespace, reference: image.reference });
  const before = (await use())?.storedBytes ?? 0n;

  await setQuota({ storedBytes: `${before + 50_000n}` });
  expect(await refusalOf(uploadImage(site.api, image, atespace))).toEqual(
    refusedFor('QUOTA_STORED_BYTES', 'storedBytes'),
  );
  await setQuota({ storedBytes: `${before + 200_000n}`, runningActors: 0 });
  await uploadImage(site.api, image, atespace);
  expect((await use())?.storedBytes).toBeGreaterThan(before + 100_000n);

  const { metadata } = await site.createTemplate('noisy', {}, { image: image.reference });
  await eventually(async () => {
    const build = await site.api.operator.describeActor({
      actor: { atespace: 'ate-golden', name: metadata?.uid },
    });
    expect(build.explanation).toContain('"test" has reached its quota "runningActors"');
  });
  expect(await refusalOf(deleteImage())).toMatchObject({ reason: 'IMAGE_IN_USE' });
  await site.api.control.deleteActorTemplate({ actorTemplate: ref('noisy') });
  await deleteImage();
  expect(await use()).toMatchObject({ storedBytes: before });
});

it('lets a local volume grow only within the quota', async () => {
  const name = 'grower';
  await site.api.control.createAtespace({ atespace: { metadata: { name } } });
  await setQuota({ storedBytes: '100Mi' }, name);
  await torpor('create', 'storage-class', 'scratch', '--driver', 'local');
  const [local, stored] = await Promise.all(
    ['scratch', 'standard'].map((storageClass) =>
      site.api.volumes.createVolume({
        volume: { metadata: { atespace: name, name: storageClass }, storageClass, capacity: '10Mi' },
      }),
    ),
  );
  const resize = ({ volume }: typeof local, capacity: string) =>
    site.api.volumes.updateVolume({ volume: { metadata: volume?.metadata, capacity } });

  expect(await refusalOf(resize(local, '200Mi'))).toEqual(refusedFor('QUOTA_STORED_BYTES', 'storedBytes'));
  expect(await resize(local, '50Mi')).toMatchObject({ changed: true });
  expect(await resize(stored, '200Mi')).toMatchObject({ changed: true });
});

it('holds unfinished uploads to the quota, and deletes what a refused one sent', async () => {
  const name = 'uploader';
  await site.api.control.createAtespace({ atespace: { metadata: { name } } });
  await setQuota({ storedBytes: '100000' }, name);
  const [first, second, third] = [0, 1, 2].map(() => randomBytes(40_000));
  const hexOf = (data: Buffer) => createHash('sha256').update(data).digest('hex');
  const isStored = (data: Buffer) => existsSync(join(site.torpor.data, 'store/blobs/sha256', hexOf(data)));
  async function upload(...blobs: Buffer[]) {
    const digests = blobs.map((data) => `sha256:${hexOf(data)}`);
    const { uploadId } = await site.api.images.startUpload({
      atespace: name,
      reference: `junk@${digests[0]}`,
      digests,
    });
    async function* piecesOf(data: Buffer) {
      yield { atespace: name, uploadId, digest: `sha256:${hexOf(data)}`, data };
    }
    for (const data of blobs) await site.api.images.uploadBlob(piecesOf(data));
  }

  await upload(first);
  expect(await refusalOf(upload(second, third))).toEqual(refusedFor('QUOTA_STORED_BYTES', 'storedBytes'));
  await eventually(() => expect([first, second, third].map(isStored)).toEqual([true, false, false]));
  await upload(third, first);
});

it("serves an atespace's one wake in turn with another's flood, by the API and by ingress", async () => {
  const other = { atespace: 'other', name: 'lone' };
  await site.api.control.createAtespace({ atespace: { metadata: { name: other.atespace } } });
  await site.api.control.createActor({ actor: { metadata: other, actorTemplate: ref('workbench') } });
  await site.api.settings.applyActorSettings({ settings: { metadata: other, start: 'golden' } });
  const flood = [...'cdefg'];
  await createActors('a', 'b', ...flood);
  await Promise.all(flood.map((name) => settle(name, { idle: { suspendAfter: '5m' } })));
  const [endA, endB] = await Promise.all([occupy('a'), occupy('b')]);
  const untilWaiting = (actor: typeof other) =>
    eventually(async () =>
      expect(await site.api.operator.describeActor({ actor })).toMatchObject({ reason: 'WAITING' }),
    );
  const requests = flood.slice(0, 2).map((name) => site.open(name));
  for (const { outgoing } of requests) outgoing.end();
  const wakes = Promise.allSettled([
    ...requests.map(({ response }) => response),
    ...flood.slice(2).map(resume),
  ]);
  for (const name of flood) await untilWaiting(ref(name));
  const lone = site.api.control.resumeActor({ actor: other });
  await untilWaiting(other);

  // One slot comes free, and the lone actor keeps it once it has it.
  await endA();
  await lone;

  const events = (await Promise.all(flood.map((name) => site.eventsOf(name)))).flat();
  expect(events.filter((type) => type === 'ActorResumeStarted')).toHaveLength(1);
  for (const { outgoing } of requests) outgoing.destroy();
  // With both slots kept, the rest of the flood is refused.
  await resume('b');
  await Promise.all([endB(), wakes]);
  await site.api.control.deleteActor({ actor: other, anyState: true });
});

describe('maxAwake', () => {
  it("suspends a busy actor that a command resumed, at the quota's ceiling, by a clock that outlives its worker", async () => {
    await site.createActor('a');
    await settle('a', { maxAwake: 'never' });
    await resume('a');
    await site.count('a');
    await site.run(
      'a',
      'void setInterval(() => require("crypto").pbkdf2Sync("", "", 20000, 32, "sha256"), 50)',
    );
    const wokeAt = performance.now();
    await whileDown('worker-0', 'SIGKILL', async () => {});
    await eventually(async () => expect((await describeActor('a')).sandbox).toBeDefined());
    const sinceMs = performance.now() - wokeAt;
    expect((await describeActor('a')).sandbox?.awakeSeconds).toBeGreaterThan(sinceMs / 1000);

    await setQuota({ maxAwake: '1s' });

    await site.untilState('a', 'SUSPENDED');
    expect(JSON.stringify(await site.commitsOf('actor', ref('a')))).toContain('SLEEP_CAUSE_MAX_AWAKE');
    expect(await torpor('describe', 'actor', 'test/a')).toMatch(/\(MAX_AWAKE\).*maxAwake.*Max awake: +1s/s);
    await setQuota({});
    expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
  });

  it('ends an actor that cannot be saved, and keeps its files', async () => {
    await site.createActor('a');
    await site.count('a');
    await site.run(
      'a',
      '(globalThis.open = fs.openSync("/data/scratch", "w"), fs.unlinkSync("/data/scratch"))',
    );

    await settle('a', { maxAwake: '1s' });

    await eventually(async () =>
      expect(await describeActor('a')).toMatchObject({ reason: 'CAPTURE_FAILED' }),
    );
    await settle('a', {});
    await site.api.control.revertActor({ actor: ref('a') });
    expect(await site.count('a')).toEqual({ memory: 1, file: 2 });
  });
});

it('leaves a log, projections and a cache that agree', async () => {
  await torpor('check');
});
