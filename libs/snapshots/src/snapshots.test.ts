import * as fs from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { DirectoryStore } from '#object-store';
import { describeTree, listKeys, makeSampleTree, seededBytes, temporaryDirectory } from '#test-harness';
import {
  deriveKey,
  hostCpu,
  readManifest,
  restoreSnapshot,
  type SnapshotOrigin,
  Survey,
  writeSnapshot,
} from './index.js';

const KiB = 1024;
const MiB = 1024 * KiB;
const digest = `sha256:${'0'.repeat(64)}`;
const origin: SnapshotOrigin = {
  owner: { atespace: 'demo', name: 'counter', uid: 'u1' },
  scope: 'full',
  ociSpecs: [{ process: { args: ['node'] } }],
  cpu: hostCpu(),
  images: [digest],
  runsc: { digest, version: '20240729' },
  relay: { digest },
};

const ids = ['s', 'parent', 'child', ...Array.from({ length: 30 }, (_, round) => `s${round}`)];
const keys = ids.map((id) => deriveKey({ id: 'k', secret: seededBytes('key', 32) }, id));

let root: string;
let store: DirectoryStore;
let source: string;
beforeEach(() => {
  [root, source] = [temporaryDirectory(), temporaryDirectory()];
  store = new DirectoryStore(root);
});

const put = (name: string, content: Buffer | string) => fs.writeFileSync(join(source, name), content);
const write = (id: string, parent?: string, signal?: AbortSignal) =>
  writeSnapshot(store, { id, parent, keys, trees: { data: source }, origin, signal });

async function restored(id: string) {
  const target = temporaryDirectory();
  await restoreSnapshot(store, await readManifest(store, id, keys), keys, { data: target });
  return describeTree(target);
}

function flipByte(key: string, offset: number) {
  const bytes = fs.readFileSync(join(root, key));
  bytes[(offset + bytes.length) % bytes.length] ^= 1;
  fs.writeFileSync(join(root, key), bytes);
}

describe('a snapshot', () => {
  it('keeps its origin and trees, and restores only those asked for', async () => {
    const volume = makeSampleTree(temporaryDirectory());
    put('pages.img', seededBytes(1, MiB));
    const written = await writeSnapshot(store, {
      id: 's',
      keys,
      trees: { checkpoint: source, 'volumes/v': volume },
      origin,
    });
    expect(written.objects.toSorted()).toEqual(await listKeys(store, 'snapshots/s/'));
    const size = written.objects.reduce((sum, key) => sum + fs.statSync(join(root, key)).size, 0);
    expect(written).toMatchObject({ bytes: size, writtenBytes: size });

    const manifest = await readManifest(store, 's', keys);
    expect(manifest).toMatchObject({ origin, treeNames: ['checkpoint', 'volumes/v'] });
    const target = join(temporaryDirectory(), 'new', 'v');
    await restoreSnapshot(store, manifest, keys, { 'volumes/v': target });
    expect(describeTree(target)).toEqual(describeTree(volume));
    expect(fs.statSync(join(target, 'sparse')).blocks).toBeLessThan(1000);
    await expect(restoreSnapshot(store, manifest, keys, { other: temporaryDirectory() })).rejects.toThrow(
      /no tree "other"/,
    );
  });

  it('spans packs, and is read in few ranges', async () => {
    put('large', seededBytes(1, 70 * MiB));
    expect((await write('s')).objects).toHaveLength(3);
    const get = jest.spyOn(store, 'get');
    expect(await restored('s')).toEqual(describeTree(source));
    expect(get.mock.calls.length).toBeLessThan(14);
  });

  it('mixes nothing of others that are written and restored at the same time', async () => {
    const kinds = [
      (seed: string) => seededBytes(seed, 700 * KiB),
      (seed: string) => Buffer.alloc(MiB + 5, seed),
    ];
    await Promise.all(
      ['s0', 's1', 's2'].map(async (id) => {
        const data = temporaryDirectory();
        const runs = Array.from({ length: 24 }, (_, run) => [
          kinds[run % 2](`${id} ${run}`),
          Buffer.alloc(9 * KiB),
        ]);
        fs.writeFileSync(join(data, 'a'), id);
        fs.writeFileSync(join(data, 'b'), Buffer.concat(runs.flat()));
        await writeSnapshot(store, { id, keys, trees: { data }, origin });
        expect(await restored(id)).toEqual(describeTree(data));
      }),
    );
  });

  it('stores repeated content once', async () => {
    put('repeats', Buffer.alloc(8 * MiB, seededBytes(1, 4 * KiB)));
    expect((await write('s')).bytes).toBeLessThan(16 * KiB);
    expect(await restored('s')).toEqual(describeTree(source));
  });

  it('is returned as it is once finished', async () => {
    put('file', 'first');
    const [first, tree] = [await write('s'), describeTree(source)];
    put('file', 'second');
    expect(await write('s')).toEqual(first);
    expect(await restored('s')).toEqual(tree);
  });

  it('is synced by a repeat, since the first writer may have died short of that', async () => {
    await write('s');
    const settle = jest.spyOn(store, 'settle');
    await write('s');
    expect(settle.mock.calls).toEqual([['snapshots/s/manifest']]);
  });

  it('tells writers that race the same objects, and leaves no others', async () => {
    put('file', seededBytes(1, MiB));
    const [first, ...others] = await Promise.all([write('s'), write('s'), write('s')]);
    expect(others).toEqual([first, first]);
    expect(await listKeys(store)).toEqual(first.objects.toSorted());
    expect(await restored('s')).toEqual(describeTree(source));
  });

  it('is finished by a repeat after a crash before its manifest', async () => {
    put('file', seededBytes(1, MiB));
    await store.delete([(await write('s')).objects[0]]);
    await write('s');
    expect(await restored('s')).toEqual(describeTree(source));
  });

  it('leaves nothing when it is aborted or fails', async () => {
    put('file', seededBytes(1, 8 * MiB));
    const abort = new AbortController();
    const realPut = store.put.bind(store);
    jest.spyOn(store, 'put').mockImplementationOnce((...args) => {
      abort.abort(new Error('enough'));
      return realPut(...args);
    });
    await expect(write('s', undefined, abort.signal)).rejects.toThrow('enough');
    const trees = { data: source, absent: join(source, 'absent') };
    await expect(writeSnapshot(store, { id: 's', keys, trees, origin })).rejects.toThrow(/absent/);
    expect(await listKeys(store)).toEqual([]);
  });

  it('goes on from a survey that began before its directory was renamed', async () => {
    put('file', seededBytes(1, 20 * MiB));
    const survey = new Survey();
    const surveying = survey.of('data', source);
    await setImmediate();
    const data = join(temporaryDirectory(), 'renamed');
    fs.renameSync(source, data);
    await writeSnapshot(store, { id: 's', keys, trees: { data }, origin, survey });
    expect(await survey.of('data', data)).toBe(await surveying);
    expect(await restored('s')).toEqual(describeTree(data));
  });

  it.each([
    ['written to', () => put('file', seededBytes(2, MiB))],
    ['cut short', () => put('file', 'short')],
    ['removed', () => fs.rmSync(join(source, 'file'))],
  ])('is not stored if a file was %s after its survey', async (_, change) => {
    put('file', seededBytes(1, MiB));
    const survey = new Survey();
    await survey.of('data', source);
    change();
    const writing = writeSnapshot(store, { id: 's', keys, trees: { data: source }, origin, survey });
    await expect(writing).rejects.toMatchObject({ reason: 'FILE_CHANGED' });
    expect(await listKeys(store)).toEqual([]);
  });

  it('refuses a bad id or origin', async () => {
    await expect(write('../s')).rejects.toMatchObject({ reason: 'INVALID_SNAPSHOT_ID' });
    const request = { id: 's', keys, trees: {}, origin: { ...origin, images: ['latest'] } };
    await expect(writeSnapshot(store, request)).rejects.toThrow(/images\.0/);
  });
});

describe('a child', () => {
  it('writes little when pages shift', async () => {
    const pages = seededBytes(1, 16 * MiB);
    put('pages.img', pages);
    await write('parent');
    put(
      'pages.img',
      Buffer.concat([seededBytes(2, 4 * KiB), pages.subarray(0, MiB), pages.subarray(MiB + 12 * KiB)]),
    );
    expect((await write('child', 'parent')).writtenBytes).toBeLessThan(600 * KiB);
    expect(await restored('child')).toEqual(describeTree(source));
  });

  it('writes little when one of many small files grows', async () => {
    for (let file = 0; file < 3000; file++) put(`${file}`, seededBytes(file, 1000 + file));
    const parent = await write('parent');
    put('1', 'x'.repeat(77));
    expect((await write('child', 'parent')).writtenBytes).toBeLessThan(parent.bytes / 20);
    expect(await restored('child')).toEqual(describeTree(source));
  });

  it.each([
    ['overwrites', (round: number) => `${(round * round) % 7}`],
    ['only adds', (round: number) => `added-${100 + round}`],
  ])('stays small and names few packs in a long chain that %s', async (_, nameFor) => {
    for (let file = 0; file < 7; file++) put(`${file}`, seededBytes(`base ${file}`, 256 * KiB));
    let total = 0;
    for (let round = 0; round < 30; round++) {
      put(nameFor(round), seededBytes(round, 256 * KiB));
      const { objects, bytes, writtenBytes } = await write(`s${round}`, `s${round - 1}`);
      await store.delete((await listKeys(store)).filter((key) => !objects.includes(key)));
      expect(bytes).toBeLessThan(2 * (fs.readdirSync(source).length * 256 + 8) * KiB);
      expect(objects.length).toBeLessThanOrEqual(10);
      total += writtenBytes;
    }
    expect(total).toBeLessThan(5 * 30 * 256 * KiB);
    expect(await restored('s29')).toEqual(describeTree(source));
  });

  it.each([
    ['manifest is gone', ([manifest]: string[]) => store.delete([manifest])],
    ['manifest is damaged', ([manifest]: string[]) => flipByte(manifest, -1)],
    ['pack is gone', ([, pack]: string[]) => store.delete([pack])],
    ['pack is cut short', ([, pack]: string[]) => fs.truncateSync(join(root, pack), 100)],
    ['mostly dead pack is damaged', ([, pack]: string[]) => flipByte(pack, 1000)],
  ])("stands alone when its parent's %s", async (_, harm) => {
    put('a', seededBytes(1, MiB));
    put('b', seededBytes(2, 2 * MiB));
    await harm((await write('parent')).objects);
    put('b', 'small');
    expect((await write('child', 'parent')).objects.toSorted()).toEqual(
      await listKeys(store, 'snapshots/child/'),
    );
    expect(await restored('child')).toEqual(describeTree(source));
  });
});

describe('damage', () => {
  it('is traced to its own chunk among those that are decoded together', async () => {
    put('file', seededBytes(1, 4 * MiB));
    await write('s');
    const { hash, pack, offset } = (await readManifest(store, 's', keys)).trees.get('data').chunks[21];
    flipByte(pack.key, offset + 100);
    await expect(restored('s')).rejects.toThrow(`chunk ${hash}, at byte ${offset} `);
  });

  it.each([
    ['manifest is missing', 0, (key: string) => store.delete([key])],
    ['manifest is damaged', 0, (key: string) => flipByte(key, -20)],
    ['pack is missing', 1, (key: string) => store.delete([key])],
    ['pack is cut short', 1, (key: string) => fs.truncateSync(join(root, key), 5000)],
    ['chunk is damaged', 1, (key: string) => flipByte(key, 5000)],
  ])('is named when a %s', async (_, index, harm) => {
    put('file', seededBytes(1, MiB));
    const key = (await write('s')).objects[index];
    await harm(key);
    await expect(restored('s')).rejects.toMatchObject({
      code: 'DATA_LOSS',
      message: expect.stringContaining(key),
    });
  });
});
