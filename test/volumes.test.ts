import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { create } from '@bufbuild/protobuf';
import { ExternalVolume_Status, SelectorSchema, TagScope, VolumePhase } from '#protocol';
import {
  atespace,
  collect,
  eventually,
  Installation,
  processesOf,
  ref,
  refusalOf,
  temporaryDirectory,
} from '#test-harness';

const site = new Installation();
const { crashOf, whileDown, workerOf } = processesOf(site);

const volumes = [
  { name: 'data', durableDir: {} },
  { name: 'work', externalVolumeTemplate: { capacity: '8Mi', storageClassName: 'default' } },
];
const volumeMounts = [
  { name: 'data', mountPath: '/data' },
  { name: 'work', mountPath: '/work' },
];

async function cli(line: string) {
  const { code, stdout, stderr } = await site.torpor.cli(...line.split(' '));
  expect({ code, stderr: code ? stderr : '' }).toEqual({ code: 0, stderr: '' });
  return stdout;
}

beforeAll(async () => {
  // A slow restart must not outlast the lease.
  await site.start({ env: { TORPOR_LEASE_SECONDS: '25' } });
  await site.readyTemplate('workbench', { volumes }, { volumeMounts });
});
afterAll(() => site.stop());

const act = (verb: 'suspend' | 'pause' | 'revert' | 'resume', name: string) =>
  site.api.control[`${verb}Actor`]({ actor: ref(name) });
const write = (actor: string, file: string, text: string) =>
  site.run(actor, `fs.writeFileSync("/work/${file}", "${text}")`);
const read = (actor: string, file: string) => site.run(actor, `fs.readFileSync("/work/${file}", "utf8")`);
const statusOf = async (name: string) =>
  (await site.api.volumes.getVolume({ volume: ref(name) })).volume?.status;
const volumeOf = async (actor: string) =>
  `${(await site.getActor(actor)).status?.actorVolumes[0]?.volumeContext.volume}`;
const otherThan = (worker: string) => (worker === 'worker-0' ? 'worker-1' : 'worker-0');
const shelfOf = (worker: string) => join(site.torpor.data, 'workers', worker, 'volumes');
const shelved = () => ['worker-0', 'worker-1'].flatMap((worker) => readdirSync(shelfOf(worker)));
const choose = (actor: string, volume: string) =>
  site.api.settings.applyActorSettings({
    settings: { metadata: ref(actor), volumes: [{ name: 'work', volume }] },
  });

async function confine(actor: string, worker: string) {
  const workerSelector = create(SelectorSchema, { matchLabels: { 'torpor/worker': worker } });
  await site.api.control.updateActor({ actor: { ...(await site.getActor(actor)), workerSelector } });
}

describe('a volume of the store driver', () => {
  it('is made at the first wake, moves with its actor, and stores only what is new', async () => {
    const { status } = await site.createActor('a');
    expect(status?.actorVolumes).toMatchObject([
      { volumeName: 'work', status: ExternalVolume_Status.PENDING },
    ]);
    await site.run('a', 'fs.writeFileSync("/work/big", require("crypto").randomBytes(3 << 20))');
    await site.run('a', 'fs.writeSync(globalThis.log = fs.openSync("/work/log", "a"), "one ")');
    expect((await site.getActor('a')).status?.actorVolumes).toMatchObject([
      { volumeType: 'store', status: ExternalVolume_Status.CREATED },
    ]);
    const [volume, first] = [await volumeOf('a'), await workerOf('a')];
    await act('suspend', 'a');
    expect(await statusOf(volume)).toMatchObject({
      phase: VolumePhase.BOUND,
      worker: '',
      usedBytes: (3n << 20n) + 4n,
    });

    await confine('a', otherThan(first));
    await site.run('a', 'fs.writeSync(log, "two")');
    expect([await workerOf('a'), await read('a', 'log')]).toEqual([otherThan(first), 'one two']);
    await act('suspend', 'a');
    const saves = (await site.commitsOf('volume', ref(volume)))
      .flatMap(({ events }) => events)
      .filter(({ type }) => type === 'VolumeSaved');
    expect(saves.map(({ data }) => data.content.snapshot.writtenBytes > 1 << 20)).toEqual([true, false]);
    expect(
      (await site.api.quotas.getQuota({ atespace: { name: atespace } })).quota?.status?.used?.storedBytes,
    ).toBeGreaterThan(3 << 20);
  });

  it('keeps what was written through a pause, a restart of its worker, a crash and a revert', async () => {
    expect(await site.count('a')).toEqual({ memory: 1, file: 1 });
    await write('a', 'note', 'paused');
    await act('pause', 'a');
    expect(await read('a', 'note')).toBe('paused');

    await whileDown(await workerOf('a'), 'SIGKILL', async () => {});
    await eventually(() => write('a', 'note', 'last words'));
    await site.call('a', { path: '/exit' });
    await site.untilState('a', 'CRASHED');
    await eventually(async () => expect(await statusOf(await volumeOf('a'))).toMatchObject({ worker: '' }));

    await act('revert', 'a');
    expect([await site.count('a'), await read('a', 'note')]).toEqual([{ memory: 1, file: 1 }, 'last words']);
  });

  it('is snapshotted while its actor runs, and restored into a volume that another mounts', async () => {
    await write('a', 'note', 'monday');
    await cli(`create volume-snapshot test/monday --volume ${await volumeOf('a')}`);
    await write('a', 'note', 'tuesday');

    const manifest = join(temporaryDirectory(), 'restored.yaml');
    writeFileSync(
      manifest,
      'kind: PersistentVolume\nmetadata: {atespace: test, name: restored}\nsourceSnapshot: monday\n',
    );
    expect(await cli(`apply -f ${manifest}`)).toBe('volume test/restored created\n');
    await site.createActor('b');
    await cli('attach volume test/restored --actor b');
    expect([await read('b', 'note'), await read('a', 'note')]).toEqual(['monday', 'tuesday']);
    expect(await cli('get volumes -a test')).toMatch(
      /restored +BOUND +standard +8Mi +3Mi +delete +b +worker-/,
    );
  });

  it('has one writer, from whom only force takes it', async () => {
    await site.createActor('c');
    const volume = ref('restored');
    for (const call of [
      () => choose('c', 'restored'),
      () => site.api.volumes.detachVolume({ volume }),
      () => site.api.volumes.deleteVolume({ volume }),
    ])
      expect(await refusalOf(call())).toMatchObject({
        reason: 'VOLUME_IN_USE',
        message: expect.stringContaining('"b"'),
      });
    expect((await refusalOf(site.api.settings.deleteActorSettings({ actor: ref('b') }))).reason).toBe(
      'ACTOR_RUNNING',
    );

    await write('b', 'note', 'from b');
    await site.api.volumes.detachVolume({ volume, force: true });
    expect([await site.stateOf('b'), (await statusOf('restored'))?.phase]).toEqual([
      'SUSPENDED',
      VolumePhase.AVAILABLE,
    ]);
    await choose('c', 'restored');
    expect((await refusalOf(act('resume', 'b'))).reason).toBe('VOLUME_IN_USE');
    expect(await read('c', 'note')).toBe('from b');
  });

  it('stops an actor that passes its capacity, until that is raised', async () => {
    await site.call('c', {
      path: '/run',
      method: 'POST',
      body: 'fs.writeFileSync("/work/more", Buffer.alloc(9 << 20, 1))',
    });
    expect(await crashOf('c')).toMatch(/volume "restored" holds 13 MiB .* capacity allows 8 MiB/);
    const { volume } = await site.api.volumes.getVolume({ volume: ref('restored') });
    await site.api.volumes.updateVolume({ volume: { metadata: volume?.metadata, capacity: '32Mi' } });
    await act('revert', 'c');
    expect(await site.run('c', 'fs.statSync("/work/more").size')).toBe(9 << 20);
  });

  it('says how to go on when older memory has a file open that is gone', async () => {
    await site.run('a', '(fs.closeSync(log), fs.unlinkSync("/work/log"))');
    await act('revert', 'a');
    expect((await refusalOf(act('resume', 'a'))).message).toMatch(
      /no longer in its volume .*torpor restart actor/,
    );
    await site.api.operator.restartActor({ actor: ref('a') });
    expect(await read('a', 'note')).toBe('tuesday');
  });

  it('goes with the actor that it was made for, and with no other', async () => {
    const own = await volumeOf('a');
    await site.deleteActors();
    expect((await refusalOf(statusOf(own))).code).toBe('NOT_FOUND');
    expect(await statusOf('restored')).toMatchObject({ phase: VolumePhase.AVAILABLE, worker: '' });
    await eventually(() => expect(shelved()).toEqual([]));
  });
});

describe('a volume on the timeline', () => {
  const mark = (text: string) => site.run('t', `globalThis.mark = "${text}"`);
  const stateOfT = async () => [await site.run('t', 'globalThis.mark ?? "fresh"'), await read('t', 'note')];

  it('stays as it is through a rewind, and is not forked', async () => {
    await site.createActor('t');
    await Promise.all([mark('early'), write('t', 'note', 'early')]);
    await site.api.timeline.checkpointActor({ actor: ref('t'), name: 'early' });
    await Promise.all([mark('late'), write('t', 'note', 'late')]);
    await site.api.timeline.rewindActor({ actor: ref('t'), point: 'early' });
    expect(await stateOfT()).toEqual(['early', 'late']);

    await site.api.timeline.forkActor({ actor: ref('t'), names: ['fork'] });
    expect(await site.run('fork', '[mark, fs.readdirSync("/work")]')).toEqual(['early', []]);
    await site.api.control.deleteActor({ actor: ref('fork'), anyState: true });
  });

  it('passes through an upgrade under traffic, and meets no old memory after the undo', async () => {
    await site.readyTemplate('v2', { volumes }, { volumeMounts });
    await site.api.settings.applyActorSettings({ settings: { metadata: ref('t'), keepSnapshots: 2 } });
    const operation = { atespace, name: 'up' };
    const rest = async () =>
      (await collect(site.api.operations.watchOperation({ operation }))).at(-1).operation.status;
    const action = { case: 'upgrade' as const, value: { from: ref('workbench'), to: ref('v2') } };
    await site.api.operations.startOperation({ ...operation, spec: { action } });
    let isOver = false;
    const traffic = (async () => {
      while (!isOver) await read('t', 'note');
    })();
    const [{ progress }] = await Promise.all([rest().finally(() => (isOver = true)), traffic]);
    expect([progress.changed, progress.failures, await stateOfT()]).toEqual([1, [], ['fresh', 'late']]);

    await write('t', 'note', 'by v2');
    await site.api.operations.undoOperation({ operation });
    expect((await rest()).undo).toMatchObject({ changed: 1 });
    expect([(await site.getActor('t')).actorTemplate?.name, ...(await stateOfT())]).toEqual([
      'workbench',
      'fresh',
      'by v2',
    ]);
    await site.deleteActors();
  });
});

describe('a volume of the local driver', () => {
  beforeAll(() => cli('create storage-class scratch --driver local --reclaim retain --default'));

  it('pins its actor, takes no snapshot, and is retained for the next', async () => {
    await site.createActor('p');
    await write('p', 'note', 'here');
    const [volume, worker] = [await volumeOf('p'), await workerOf('p')];
    await act('suspend', 'p');
    await confine('p', otherThan(worker));
    expect((await refusalOf(act('resume', 'p'))).message).toContain(
      `its volume "${volume}" lies on the worker "${worker}"`,
    );
    const volumeSnapshot = { metadata: ref('never'), sourceVolume: volume };
    expect((await refusalOf(site.api.volumes.createVolumeSnapshot({ volumeSnapshot }))).reason).toBe(
      'NOT_SUPPORTED_BY_DRIVER',
    );
    await site.api.control.createTag({
      tag: { metadata: ref('t'), sourceActor: ref('p'), scope: TagScope.ATESPACE },
    });
    const clone = { metadata: ref('clone'), actorTemplate: ref('workbench'), sourceTag: ref('t') };
    expect((await refusalOf(site.api.control.createActor({ actor: clone }))).reason).toBe(
      'TAG_WITH_EXTERNAL_VOLUMES',
    );

    await site.deleteActors();
    expect(await statusOf(volume)).toMatchObject({ phase: VolumePhase.RELEASED, worker });
    await site.createActor('heir');
    await choose('heir', volume);
    expect([await read('heir', 'note'), await workerOf('heir')]).toEqual(['here', worker]);
    await site.api.volumes.detachVolume({ volume: ref(volume), force: true });
    await site.api.volumes.deleteVolume({ volume: ref(volume) });
    expect((await refusalOf(act('resume', 'heir'))).reason).toBe('VOLUME_MISSING');
    await eventually(() => expect(readdirSync(shelfOf(worker))).toEqual([]));
  });
});

it('returns a stored volume to its last save when its worker is lost, and stalls a local one until a retry', async () => {
  await choose('heir', 'restored');
  await write('heir', 'note', 'doomed');
  const worker = await workerOf('heir');
  await whileDown(worker, 'SIGKILL', async () => {
    await site.api.volumes.createVolume({
      volume: { metadata: ref('copy'), worker, sourceSnapshot: 'monday' },
    });
    await site.api.volumes.deleteVolumeSnapshot({ volumeSnapshot: ref('monday') });
    expect(await crashOf('heir')).toContain('stopped sending heartbeats');
    await act('revert', 'heir');
    expect([await read('heir', 'note'), await workerOf('heir')]).toEqual(['from b', otherThan(worker)]);
    await eventually(async () => expect((await statusOf('copy'))?.phase).toBe(VolumePhase.STALLED));
  });
  await eventually(() => expect(readdirSync(shelfOf(worker))).toEqual([]));

  await site.api.storage.collectGarbage({});
  await cli('retry volume test/copy --wait');
  await act('suspend', 'heir');
  await choose('heir', 'copy');
  expect([await read('heir', 'note'), await workerOf('heir')]).toEqual(['monday', worker]);
  const deletion = site.api.storageClasses.deleteStorageClass({ storageClass: { name: 'scratch' } });
  expect((await refusalOf(deletion)).reason).toBe('STORAGE_CLASS_IN_USE');
});

it('passes the check and a replay, and leaves nothing after a purge', async () => {
  await site.api.volumes.createVolumeSnapshot({
    volumeSnapshot: { metadata: ref('last'), sourceVolume: 'restored' },
  });
  await site.api.storage.collectGarbage({});
  expect(await site.api.check.check({ deep: true })).toMatchObject({ findings: [], consistent: true });
  const replayed = await collect(site.api.log.verifyLog({}));
  expect([replayed.flatMap(({ mismatches }) => mismatches), Number(replayed.at(-1)?.checked) > 100]).toEqual([
    [],
    true,
  ]);

  await site.api.purge.purgeAtespace({ atespace: { name: atespace } });
  expect((await site.api.volumes.listVolumes({})).volumes).toEqual([]);
  expect(shelved()).toEqual([]);
  const snapshots = join(site.torpor.data, 'store/snapshots');
  const left = existsSync(snapshots) ? readdirSync(snapshots, { recursive: true, withFileTypes: true }) : [];
  expect(left.filter((entry) => entry.isFile())).toEqual([]);
  expect((await site.api.log.listFailedMessages({})).messages).toEqual([]);
});
