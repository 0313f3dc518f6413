import { randomBytes, randomUUID } from 'node:crypto';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { create } from '@bufbuild/protobuf';
import { type DriverName, isPortable } from '#domain';
import { claimKey, DirectoryStore } from '#object-store';
import { PlacedVolumeSchema, SaveVolumeRequestSchema, VolumeContentSchema } from '#protocol';
import { SnapshotStores } from '#service-host';
import { deriveKey } from '#snapshots';
import { describeTree, makeSampleTree, seededBytes, temporaryDirectory } from '#test-harness';
import { DiskSpace } from '../storage/disk-space.js';
import { SnapshotCache } from '../storage/snapshot-cache.js';
import { SnapshotKeys } from '../storage/snapshot-keys.js';
import { Archive } from './archive.js';
import { LocalDriver } from './local-driver.js';
import { Shelf } from './shelf.js';
import { StoreDriver } from './store-driver.js';

const { signal } = new AbortController();
const atespaceKey = { id: 'atespace.1', secret: randomBytes(32) };
const digest = `sha256:${'0'.repeat(64)}`;
const storeRoot = temporaryDirectory();
const store = new DirectoryStore(storeRoot);
const snapshotIds: string[] = [];

beforeAll(() => store.put(claimKey, Buffer.from('log')));

/** A worker's process, on a new disk unless it is given one. Only other services and the runtimes are stood in for. */
async function startWorker(directory = temporaryDirectory()) {
  const config = { name: 'w', directory, cacheBytes: 2 ** 30, path: (...names) => join(directory, ...names) };
  const bus = { call: async () => ({ keys: snapshotIds.map((id) => deriveKey(atespaceKey, id)) }) };
  const runtimes = { of: () => ({ runsc: { digest, version: '1' }, relay: { digest } }) };
  const [stores, disk, shelf] = [new SnapshotStores(store), new DiskSpace(config), new Shelf(config, bus)];
  const cache = new SnapshotCache(stores, new SnapshotKeys(bus), disk, config);
  await Promise.all([cache.onModuleInit(), shelf.onModuleInit()]);
  const archive = new Archive(stores, cache, runtimes, disk, bus);
  const drivers = { local: new LocalDriver(shelf, archive), store: new StoreDriver(shelf, archive, disk) };
  return { directory, shelf, ...(drivers satisfies Record<DriverName, unknown>) };
}

const placed = (driver: string, content?: object, uid = randomUUID()) =>
  create(PlacedVolumeSchema, {
    volume: { atespace: 'shop', name: 'v', uid },
    stayId: randomUUID(),
    driver,
    content,
  });

async function save(driver, volume, checkpointId = '') {
  const id = randomUUID();
  snapshotIds.push(id);
  const request = create(SaveVolumeRequestSchema, { volume, snapshotId: id, checkpointId });
  const { objects, writtenBytes, keyId } = await driver.save(request, signal);
  return { snapshot: { id, objects, writtenBytes, keyIds: { [id]: keyId } } };
}

async function mountNew(driver, volume) {
  await driver.provision(volume, signal);
  return driver.mount(volume, signal);
}

async function storedSample() {
  const [{ store: driver }, volume] = [await startWorker(), placed('store')];
  const data = makeSampleTree(await mountNew(driver, volume));
  return { tree: describeTree(data), content: await save(driver, volume) };
}

describe.each(['local', 'store'] as const)('the %s driver', (name) => {
  it('gives a new volume an empty directory of its own', async () => {
    const driver = (await startWorker())[name];
    writeFileSync(join(await mountNew(driver, placed(name)), 'file'), '');
    expect(readdirSync(await mountNew(driver, placed(name)))).toEqual([]);
  });

  it('keeps what was written, through repeated calls and a restart', async () => {
    const [worker, volume] = [await startWorker(), placed(name)];
    const written = describeTree(makeSampleTree(await mountNew(worker[name], volume)));
    await worker[name].flush(volume.stayId, '', signal);
    expect(describeTree(await mountNew((await startWorker(worker.directory))[name], volume))).toEqual(
      written,
    );
  });

  it('fills a volume from a snapshot, and leaves that as it was', async () => {
    const [{ tree, content }, driver] = [await storedSample(), (await startWorker())[name]];
    rmSync(join(await mountNew(driver, placed(name, content)), 'a'), { recursive: true });
    expect(describeTree(await mountNew(driver, placed(name, content)))).toEqual(tree);
  });

  it('leaves nothing of a volume whose snapshot is damaged', async () => {
    const [{ content }, worker] = [await storedSample(), await startWorker()];
    rmSync(join(storeRoot, content.snapshot.objects[1]));
    await expect(worker[name].provision(placed(name, content), signal)).rejects.toMatchObject({
      reason: 'SNAPSHOT_DAMAGED',
    });
    expect(await worker.shelf.stayIds()).toEqual([]);
  });

  it('removes a stay that has ended, and no other', async () => {
    const [worker, ended, other] = [await startWorker(), placed(name), placed(name)];
    for (const volume of [ended, other]) await mountNew(worker[name], volume);
    for (const _ of [1, 2]) await worker[name].release(ended.stayId);
    expect(await worker.shelf.stayIds()).toEqual([other.stayId]);
  });

  it('can save just if it is said to be portable', async () => {
    expect('save' in (await startWorker())[name]).toBe(isPortable({ driver: name }));
  });

  if (!isPortable({ driver: name })) {
    it('does not pass an empty directory for a lost one', async () => {
      await expect((await startWorker())[name].mount(placed(name), signal)).rejects.toMatchObject({
        reason: 'CANNOT_MOUNT',
      });
    });
    return;
  }

  it('saves a checkpoint as it stood, and then only what has changed', async () => {
    const [driver, volume] = [(await startWorker())[name], placed(name)];
    const data = await mountNew(driver, volume);
    writeFileSync(join(data, 'big'), seededBytes(1, 4 << 20));
    await driver.flush(volume.stayId, 'checkpoint', signal);
    writeFileSync(join(data, 'later'), 'later');
    const first = await save(driver, volume, 'checkpoint');
    const last = await save(driver, { ...volume, content: create(VolumeContentSchema, first) });

    expect(last.snapshot.writtenBytes).toBeLessThan(1 << 20);
    const filesOf = async (content) =>
      readdirSync(await mountNew((await startWorker())[name], placed(name, content)));
    expect([await filesOf(first), await filesOf(last)]).toEqual([['big'], ['big', 'later']]);
  });

  it('goes on from its last save without the store', async () => {
    const [driver, volume] = [(await startWorker())[name], placed(name)];
    writeFileSync(join(await mountNew(driver, volume), 'file'), 'kept');
    const content = await save(driver, volume);
    rmSync(join(storeRoot, 'snapshots', content.snapshot.id), { recursive: true });
    const data = await driver.mount(placed(name, content, volume.volume.uid), signal);
    expect(readFileSync(join(data, 'file'), 'utf8')).toBe('kept');
  });

  it('takes no directory for a save that it has been mounted since', async () => {
    const [driver, volume] = [(await startWorker())[name], placed(name)];
    await mountNew(driver, volume);
    const content = await save(driver, volume);
    writeFileSync(join(await driver.mount(volume, signal), 'later'), '');
    await driver.release(volume.stayId);
    expect(readdirSync(await mountNew(driver, placed(name, content)))).toEqual([]);
  });

  it('has nothing to save of a stay that never got a directory', async () => {
    expect((await save((await startWorker())[name], placed(name))).snapshot.objects).toBeUndefined();
  });
});
