import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { fileDigest } from '#object-store';
import { cpuFeatures, hostCpu, sealManifest } from '#snapshots';
import {
  atespace,
  describeWithMounts,
  eventually,
  Installation,
  openStoredSnapshot,
  ref,
  refusalOf,
  SmallDisk,
  sandboxProcesses,
  temporaryDirectory,
} from '#test-harness';
import { ensureToolchain, packageRoot } from '#toolchain';

describeWithMounts('with the store and the first of two workers on small disks', () => {
  const site = new Installation();
  const data = temporaryDirectory();
  const runsc = join(temporaryDirectory(), 'runsc');
  const preload = join(temporaryDirectory(), 'preload.js');
  let workerDisk: SmallDisk;
  let storeDisk: SmallDisk;

  const onWorker = (...path: string[]) => join(data, 'workers/worker-0', ...path);
  const inStore = (...path: string[]) => join(data, 'store', ...path);
  const namesIn = (folder: string) => fs.readdirSync(onWorker(folder));
  const filesUnder = (directory: string) =>
    fs
      .readdirSync(directory, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => join(parentPath, name))
      .sort();
  const pidOf = (role: string, index = 0) => Number(site.torpor.connection().pids[role]?.[index]);
  const resume = (name: string) => site.api.control.resumeActor({ actor: ref(name) });
  const suspend = (name: string) => site.api.control.suspendActor({ actor: ref(name) });
  const collect = () => site.api.storage.collectGarbage({});
  const untilEmpty = (folder: string) => eventually(() => expect(namesIn(folder)).toEqual([]));

  const only = (worker: string) => ({ matchLabels: { 'torpor/worker': worker } });
  const create = (name: string) =>
    site.api.control.createActor({
      actor: { metadata: ref(name), actorTemplate: ref('workbench'), workerSelector: only('worker-0') },
    });

  async function select(name: string, workerSelector?: ReturnType<typeof only>) {
    const { metadata, actorTemplate } = await site.getActor(name);
    await site.api.control.updateActor({ actor: { metadata, actorTemplate, workerSelector } });
  }

  const workerOf = async (name: string) => (await site.getActor(name)).status?.workerAssignment?.worker?.name;

  /** Suspends an actor whose count is 1, and gives its snapshot's id once the worker has cached that. */
  async function sleeper(name: string) {
    await create(name);
    await site.count(name);
    await suspend(name);
    await untilEmpty('captures');
    return basename(String((await site.getActor(name)).status?.externalSnapshot?.snapshotUri));
  }

  function wipeCache() {
    for (const name of namesIn('cache')) fs.rmSync(onWorker('cache', name), { recursive: true, force: true });
  }

  /** Waits for the worker that the launcher starts in its place to join. */
  async function killWorker(index = 0, signal = 'SIGKILL') {
    const joins = async () =>
      JSON.stringify(await site.commitsOf('worker', { atespace: '', name: `worker-${index}` })).split(
        /WorkerJoined|WorkerRestarted/,
      ).length;
    const pid = pidOf('worker', index);
    process.kill(pid, 'SIGSTOP');
    const before = await joins();
    process.kill(pid, signal);
    if (signal !== 'SIGKILL') process.kill(pid, 'SIGCONT');
    await eventually(async () => expect(await joins()).toBeGreaterThan(before));
  }

  beforeAll(async () => {
    workerDisk = new SmallDisk(onWorker(), 900);
    storeDisk = new SmallDisk(inStore(), 400);
    fs.copyFileSync((await ensureToolchain({ only: ['runsc'] })).runsc, runsc);
    fs.writeFileSync(preload, '');
    await site.start({
      data,
      args: ['--workers', '2', '--slots', '2', '--sandbox-config', `gvisor-default=${runsc}`],
      env: { TORPOR_WORKER_HEADROOM_MIB: '300', NODE_OPTIONS: `--require ${preload}` },
    });
    await site.api.control.createAtespace({ atespace: { metadata: { name: atespace } } });
    site.image = await site.pack(join(packageRoot(), 'test/programs/workbench'), ['node']);
    await site.readyTemplate('workbench');
  });

  afterEach(async () => {
    workerDisk.repair();
    storeDisk.repair();
    await site.deleteActors();
  });

  afterAll(async () => {
    await site.stop();
    workerDisk.unmount();
    storeDisk.unmount();
  });

  describe('a full disk on the worker', () => {
    it('costs it its cache, refuses a restore and a capture, and harms no actor', async () => {
      await sleeper('asleep');
      await create('awake');
      await site.count('awake');
      await workerDisk.fill(100);
      await untilEmpty('cache');
      expect(namesIn('images')).toHaveLength(1);

      await workerDisk.fill(2);
      expect(await refusalOf(resume('asleep'))).toMatchObject({
        reason: 'DISK_FULL',
        message: expect.stringContaining('the disk of the worker "worker-0" is full'),
      });
      expect(await site.stateOf('asleep')).toBe('SUSPENDED');
      expect((await refusalOf(suspend('awake'))).message).toContain('"worker-0" is full');
      expect(await site.count('awake')).toEqual({ memory: 2, file: 2 });

      workerDisk.repair();
      expect(await site.count('asleep')).toEqual({ memory: 2, file: 2 });
      await suspend('awake');
      expect(await site.count('awake')).toEqual({ memory: 3, file: 3 });
    });

    it('sends a sleeper to another worker', async () => {
      await sleeper('a');
      await create('keeps-the-image');
      await site.count('keeps-the-image');
      await select('a');
      await workerDisk.fill();
      await untilEmpty('cache');
      await workerDisk.fill();
      expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
      expect(await workerOf('a')).toBe('worker-1');
      expect(await site.eventsOf('a')).toContain('ActorResumeAborted');
    });

    it('costs it an unused image, which it unpacks again only where that fits', async () => {
      await sleeper('a');
      await workerDisk.fill();
      await untilEmpty('images');
      await untilEmpty('cache');
      await workerDisk.fill(90);
      expect((await refusalOf(resume('a'))).reason).toBe('DISK_FULL');
      expect(namesIn('images')).toEqual([]);

      workerDisk.repair();
      expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
    });
  });

  it("refuses a start while the worker's disk is read-only", async () => {
    await sleeper('a');
    workerDisk.setReadOnly();
    expect(await refusalOf(resume('a'))).toMatchObject({
      reason: 'DISK_FAILED',
      message: expect.stringContaining('EROFS'),
    });
    workerDisk.repair();
    expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
  });

  it('moves a large workspace out of the cache, and has it from the store for a revert', async () => {
    const inodesOf = (folder: string) =>
      filesUnder(onWorker(folder))
        .filter((file) => file.endsWith('/file-7'))
        .map((file) => fs.statSync(file).ino);
    await create('a');
    await site.run(
      'a',
      'void Array.from({ length: 1001 }, (_, n) => fs.writeFileSync("/data/file-" + n, ""))',
    );
    await site.count('a');
    await suspend('a');
    await untilEmpty('captures');
    const cached = inodesOf('cache');
    expect(cached).toHaveLength(1);

    expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
    expect([inodesOf('actors'), inodesOf('cache')]).toEqual([cached, []]);
    await site.api.control.revertActor({ actor: ref('a') });
    expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
    expect(inodesOf('actors')).toHaveLength(1);
  });

  describe('a store', () => {
    it.each([
      ['full', () => storeDisk.fill(1), 'ENOSPC'],
      ['read-only', () => storeDisk.setReadOnly(), 'EROFS'],
    ])('that is %s delays a suspend, which takes no slot meanwhile', async (_, spoil, cause) => {
      for (const name of ['a', 'b', 'c']) await create(name);
      await site.run('a', 'void (globalThis.noise = require("crypto").randomBytes(4e6))');
      await site.count('a');
      await collect();
      await spoil();
      suspend('a').catch(() => {});
      await eventually(() => expect(site.torpor.output()).toContain(cause));
      await Promise.all([resume('b'), resume('c')]);
      expect(await site.stateOf('a')).toBe('SUSPENDING');

      storeDisk.repair();
      await site.untilState('a', 'SUSPENDED');
      await site.api.control.deleteActor({ actor: ref('b'), anyState: true });
      wipeCache();
      expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
    });

    it('that is not mounted refuses a start, and crashes nothing', async () => {
      await sleeper('a');
      wipeCache();
      const empty = new SmallDisk(inStore(), 1);
      const refusal = await refusalOf(resume('a')).finally(() => empty.unmount());
      expect(refusal).toMatchObject({ code: 'UNAVAILABLE', message: expect.stringContaining('mounted') });
      expect(await site.stateOf('a')).toBe('SUSPENDED');
      expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
    });

    it('that is not mounted is not written to, and the suspend ends once it is back', async () => {
      await create('waits');
      await site.count('waits');
      const empty = new SmallDisk(inStore(), 100);
      try {
        suspend('waits').catch(() => {});
        await eventually(() =>
          expect(site.torpor.output()).toMatch(/test\/waits could not be stored.*mounted/),
        );
        expect(fs.readdirSync(inStore())).toEqual([]);
      } finally {
        empty.unmount();
      }
      await site.untilState('waits', 'SUSPENDED');
      wipeCache();
      expect(await site.count('waits')).toEqual({ memory: 2, file: 2 });
    });
  });

  describe('damage', () => {
    function flipByte(file: string, offset: number) {
      const bytes = fs.readFileSync(file);
      bytes.writeUInt8(bytes.readUInt8(offset) ^ 0xff, offset);
      fs.writeFileSync(file, bytes);
    }

    /** Where one of the chunks of memory lies that no other snapshot has. */
    async function ownChunkOf(id: string) {
      const { trees } = (await openStoredSnapshot(site.torpor, ref('a'))).manifest;
      const chunk = trees.get('checkpoint')?.chunks.find(({ pack }) => pack.key.includes(id));
      return { key: String(chunk?.pack.key), middle: Number(chunk?.offset) + (Number(chunk?.length) >> 1) };
    }

    it('to the cache is mended from the store', async () => {
      await sleeper('a');
      const cached = (name: string) => filesUnder(onWorker('cache')).filter((file) => file.endsWith(name));
      expect(cached('/count')).toHaveLength(1);
      for (const file of cached('/count')) fs.writeFileSync(file, '7');
      expect(await site.count('a')).toEqual({ memory: 2, file: 2 });

      // As a failing disk would do it, with no trace in a file's size or time.
      await suspend('a');
      await untilEmpty('captures');
      const stamp = join(temporaryDirectory(), 'stamp');
      for (const file of cached('/checkpoint.img')) {
        execFileSync('touch', ['--reference', file, stamp]);
        flipByte(file, 0);
        execFileSync('touch', ['--reference', stamp, file]);
      }
      expect(await site.count('a')).toEqual({ memory: 3, file: 3 });
    });

    it('to the store crashes that actor alone, and names the object', async () => {
      const id = await sleeper('a');
      const { key, middle } = await ownChunkOf(id);
      const manifest = `snapshots/${id}/manifest`;
      const faults: [string, (file: string) => void, string][] = [
        [key, (file) => flipByte(file, middle), 'is damaged'],
        [key, (file) => fs.rmSync(file), 'is missing'],
        [manifest, (file) => fs.truncateSync(file, 300), 'is damaged'],
        [manifest, (file) => fs.rmSync(file), 'is missing'],
      ];
      wipeCache();
      for (const [object, spoil, problem] of faults) {
        const sound = fs.readFileSync(inStore(object));
        spoil(inStore(object));
        expect((await refusalOf(resume('a'))).message).toMatch(new RegExp(`"${object}",? ${problem}`));
        expect(await site.stateOf('a')).toBe('CRASHED');
        fs.writeFileSync(inStore(object), sound);
        await site.api.control.revertActor({ actor: ref('a') });
      }
      expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
    });

    it('rescues the files of an actor whose memory is damaged, by a restart', async () => {
      const id = await sleeper('a');
      const { key, middle } = await ownChunkOf(id);
      flipByte(inStore(key), middle);
      wipeCache();
      expect((await refusalOf(resume('a'))).message).toContain(key);
      await site.api.operator.restartActor({ actor: ref('a') });
      expect(await site.count('a')).toEqual({ memory: 1, file: 2 });
    });
  });

  it('refuses a snapshot of a newer format, which a collection leaves as it is', async () => {
    const id = await sleeper('a');
    const manifest = inStore('snapshots', id, 'manifest');
    const sound = fs.readFileSync(manifest);
    const { keys } = await openStoredSnapshot(site.torpor, ref('a'));
    const [key] = keys.filter(({ snapshotId }) => snapshotId === id);
    fs.writeFileSync(manifest, sealManifest(key, [Buffer.from('nothing that this release can read')], 2));
    wipeCache();
    const stored = () => Promise.all(filesUnder(inStore('snapshots', id)).map(fileDigest));
    const before = await stored();
    expect(await refusalOf(resume('a'))).toEqual({
      code: 'FAILED_PRECONDITION',
      reason: 'SNAPSHOT_TOO_NEW',
      message: expect.stringContaining(`"snapshots/${id}/manifest" uses version 2`),
    });
    await collect();
    expect([await site.stateOf('a'), await stored()]).toEqual(['SUSPENDED', before]);

    fs.writeFileSync(manifest, sound);
    expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
  });

  describe('a deleted actor', () => {
    it('leaves nothing when its worker was killed in mid-upload', async () => {
      await collect();
      const before = filesUnder(inStore());
      await create('a');
      await site.run('a', 'fs.writeFileSync("/data/noise", require("crypto").randomBytes(60e6))');
      const partials = () => filesUnder(inStore('snapshots')).filter((file) => file.includes('.partial-'));
      suspend('a').catch(() => {});
      while (partials().length === 0) await setImmediate();
      const rejoined = killWorker();
      expect(partials()).toHaveLength(1);
      await Promise.all([
        rejoined,
        eventually(() => site.api.control.deleteActor({ actor: ref('a'), anyState: true })),
      ]);
      await untilEmpty('captures');
      await collect();
      expect(filesUnder(inStore())).toEqual(before);
      await untilEmpty('cache');
    });

    it('leaves the cache of a worker that was cut off at the time', async () => {
      const id = await sleeper('a');
      const isCached = () => filesUnder(onWorker('cache')).some((file) => file.endsWith('/count'));
      const imageOfNoStore = onWorker('images', `v1-${'0'.repeat(64)}`);
      fs.mkdirSync(imageOfNoStore);
      const [worker, nats] = [pidOf('worker'), pidOf('nats')];
      process.kill(worker, 'SIGSTOP');
      try {
        process.kill(nats, 'SIGKILL');
        await eventually(() => site.api.control.deleteActor({ actor: ref('a') }));
        await eventually(collect);
        expect([fs.existsSync(inStore('snapshots', id)), isCached()]).toEqual([false, true]);
      } finally {
        process.kill(worker, 'SIGCONT');
      }
      await eventually(() => expect([isCached(), fs.existsSync(imageOfNoStore)]).toEqual([false, false]));
    });
  });

  it("wakes a sleeper with the runsc that saved it, after the machine's is replaced", async () => {
    await sleeper('a');
    const old = (await fileDigest(runsc)).replace('sha256:', '');
    fs.appendFileSync(runsc, 'another release');
    await create('adopted');
    await site.count('adopted');
    await killWorker();
    await suspend('adopted');
    await untilEmpty('captures');
    // So that the old one must come from the store.
    await workerDisk.fill();
    await eventually(() => expect(namesIn('runtimes')).not.toContain(old));
    workerDisk.repair();
    await collect();

    expect(await site.count('adopted')).toEqual({ memory: 2, file: 2 });
    expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
    const programs = sandboxProcesses(data).map((pid) => fs.readlinkSync(`/proc/${pid}/exe`));
    expect(new Set(programs.filter((path) => path.startsWith(data)))).toEqual(
      new Set([onWorker('runtimes', old)]),
    );
  });

  it('refuses memory on a CPU that lacks a feature, and wakes it on another worker', async () => {
    const feature = String(cpuFeatures(hostCpu()).at(-1));
    const hide = `
      const fs = require('node:fs');
      const read = fs.readFileSync;
      fs.readFileSync = (path, ...rest) =>
        path === '/proc/cpuinfo' ? read(path, ...rest).replace(/ ${feature}\\b/g, '') : read(path, ...rest);`;
    fs.writeFileSync(preload, hide);
    await Promise.all([killWorker(1, 'SIGTERM'), sleeper('a')]);

    await select('a', only('worker-1'));
    expect(await refusalOf(resume('a'))).toEqual({
      code: 'FAILED_PRECONDITION',
      reason: 'INCOMPATIBLE_CPU',
      message: expect.stringContaining(`a CPU with ${feature}, which the worker "worker-1" lacks`),
    });
    expect(await site.stateOf('a')).toBe('SUSPENDED');

    await select('a');
    expect(await site.count('a')).toEqual({ memory: 2, file: 2 });
    expect(await workerOf('a')).toBe('worker-0');
  });
});
