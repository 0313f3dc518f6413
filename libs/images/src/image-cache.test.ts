import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { compress } from '@mongodb-js/zstd';
import fc from 'fast-check';
import { type Header, pack } from 'tar-stream';
import { blobKey, DirectoryStore } from '#object-store';
import { asOrdinaryUser, describeTree, temporaryDirectory } from '#test-harness';
import { ImageCache } from './index.js';
import { hostPlatform } from './oci.js';

let home: string;
let store: DirectoryStore;
beforeEach(() => {
  home = temporaryDirectory();
  store = new DirectoryStore(join(home, 'store'));
});

type Item = Partial<Header> & { name: string; text?: string };
const file = (name: string, text = name): Item => ({ name, text });
const symlink = (name: string, linkname: string): Item => ({ name, linkname, type: 'symlink' });

function tar(...items: Item[]) {
  const archive = pack();
  for (const { text = '', ...header } of items) archive.entry(header, text);
  archive.finalize();
  return buffer(archive);
}

async function blob(content: Buffer | object) {
  const bytes = Buffer.isBuffer(content) ? content : Buffer.from(JSON.stringify(content));
  const digest = `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
  await store.put(blobKey(digest), bytes);
  return { digest };
}

async function image(layers: Buffer[], config = {}) {
  const parts = {
    config: await blob({ ...hostPlatform, config }),
    layers: await Promise.all(layers.map(blob)),
  };
  return (await blob({ schemaVersion: 2, ...parts })).digest;
}

const newCache = () => new ImageCache({ store, directory: join(home, 'cache') });
const unpack = async (...layers: Buffer[]) => (await newCache().unpack(await image(layers))).rootfs;
const names = (root: string) => fs.readdirSync(root, { recursive: true }).sort();

it('stacks plain, gzip and zstd layers, with whiteouts, as an ordinary user', () =>
  asOrdinaryUser(home, async () => {
    const large = 'large'.repeat(200_000);
    const rootfs = await unpack(
      await tar(
        { name: 'ro', type: 'directory', mode: 0o555 },
        file('ro/gone'),
        file('d/old'),
        file('d/e/old'),
      ),
      gzipSync(await tar(file('ro/.wh.gone', ''), file('d/e/new'), file('d/.wh..wh..opq', ''))),
      await compress(
        await tar(file('ro/large', large), { name: 'twin', type: 'link', linkname: 'ro/large' }),
      ),
    );
    expect(names(rootfs)).toEqual(['d', 'd/e', 'd/e/new', 'ro', 'ro/large', 'twin']);
    expect(fs.readFileSync(join(rootfs, 'twin'), 'utf8') === large).toBe(true);
    expect(fs.statSync(join(rootfs, 'twin')).nlink).toBe(2);
    expect(fs.statSync(join(rootfs, 'ro')).mode & 0o777).toBe(0o555);
  }));

it('keeps owners as root, and makes no device or setuid file', async () => {
  const rootfs = await unpack(
    await tar(
      { name: 'su', mode: 0o6755, uid: 7 },
      { name: 'null', type: 'character-device', devmajor: 1, devminor: 3 },
    ),
  );
  expect(names(rootfs)).toEqual(['su']);
  expect(fs.statSync(join(rootfs, 'su'))).toMatchObject({ mode: 0o100755, uid: process.geteuid?.() || 7 });
});

it('resolves links and dots inside the root', async () => {
  const rootfs = await unpack(
    await tar(symlink('a/up', '../../..'), symlink('abs', '/a'), file('a/up/abs/x'), file('../y')),
  );
  expect(fs.readFileSync(join(rootfs, 'a/x'), 'utf8')).toBe('a/up/abs/x');
  expect(fs.readFileSync(join(rootfs, 'y'), 'utf8')).toBe('../y');
});

it('changes nothing outside the root, whatever a layer holds', async () => {
  const outside = join(home, 'outside');
  fs.mkdirSync(join(outside, 'd'), { recursive: true });
  fs.writeFileSync(join(outside, 'f'), 'mine');
  const before = describeTree(outside);
  const targets = fc.constantFrom(
    outside,
    `${outside}/f`,
    '../../../outside',
    '../../../outside/f',
    'a/f',
    'a',
  );
  const item = fc.record({
    name: fc.oneof(
      targets,
      fc.constantFrom('a', 'a', 'a/d', 'a/f', 'a/new', 'a/.wh.f', 'a/.wh..wh..opq', '.wh...'),
    ),
    type: fc.constantFrom('file', 'directory', 'symlink', 'symlink', 'link'),
    linkname: targets,
  });
  const property = fc.asyncProperty(fc.array(item, { minLength: 2, maxLength: 5 }), async (items) => {
    await unpack(await tar(...items)).catch((error) => expect(error.reason).toBe('INVALID_IMAGE'));
    expect(describeTree(outside)).toEqual(before);
  });
  await fc.assert(property, { numRuns: 100 });
});

it.each([
  ['', 0, 0],
  ['web', 10, 20],
  ['10', 10, 20],
  ['55', 55, 0],
  ['web:staff', 10, 50],
  ['1:2', 1, 2],
])('reads the config, with the user %j', async (User, uid, gid) => {
  const layer = await tar(
    file('users', 'web:x:10:20::/srv:'),
    symlink('etc/passwd', '/users'),
    file('etc/group', 'staff:x:50:'),
  );
  const digest = await image([layer], { User, Entrypoint: ['a'], Cmd: null, Env: ['A=1'] });
  expect(await newCache().unpack(digest)).toMatchObject({
    user: { uid, gid },
    home: uid === 10 ? '/srv' : '/',
    entrypoint: ['a'],
    command: [],
    env: ['A=1'],
    workingDirectory: '/',
  });
});

it('picks this platform from an index, and unpacks once', async () => {
  const digest = await image([await tar(file('a'))]);
  const foreign = { digest: `sha256:${'0'.repeat(64)}`, platform: { os: 'windows', architecture: 'amd64' } };
  const index = await blob({ schemaVersion: 2, manifests: [foreign, { digest, platform: hostPlatform }] });
  const cache = newCache();
  const [first, joined, raced] = await Promise.all(
    [cache, cache, newCache()].map((one) => one.unpack(index.digest)),
  );
  expect(joined).toBe(first);
  expect(raced).toEqual(first);
  expect(first.blobs).toEqual([index.digest, digest, expect.any(String), expect.any(String)]);
  await store.delete(first.blobs.map(blobKey));
  expect(await newCache().unpack(index.digest)).toEqual(first);
  expect(fs.readdirSync(join(home, 'cache'))).toHaveLength(1);
});

it.each([
  ['its files', (rootfs: string) => fs.rmSync(rootfs, { recursive: true })],
  ['its description', (rootfs: string) => fs.truncateSync(join(rootfs, '../image.json'), 5)],
])('unpacks an image again that has lost %s', async (_, spoil) => {
  const layer = await tar(file('a'));
  spoil(await unpack(layer));
  expect(names(await unpack(layer))).toEqual(['a']);
});

it('explains what it cannot unpack, and keeps none of it', async () => {
  const cache = newCache();
  const layer = await tar(file('a', 'x'.repeat(200_000)));
  await expect(cache.unpack(`sha256:${'0'.repeat(64)}`)).rejects.toMatchObject({ reason: 'IMAGE_NOT_FOUND' });
  await expect(cache.unpack((await blob({})).digest)).rejects.toThrow(/not an OCI manifest/);
  await expect(cache.unpack(await image([layer], { User: 'ghost' }))).rejects.toThrow(/"ghost" is not in/);
  for (const cut of [
    layer.subarray(0, 100_000),
    gzipSync(layer).subarray(0, 150),
    Buffer.alloc(999, 'no tar'),
  ]) {
    await expect(unpack(cut)).rejects.toMatchObject({ reason: 'INVALID_IMAGE' });
  }
  await expect(unpack(await tar(symlink('a', 'a'), file('a/b')))).rejects.toThrow(/loop/);
  const digest = await image([layer]);
  await store.put(blobKey((await blob(layer)).digest), await tar(file('b')));
  await expect(cache.unpack(digest)).rejects.toMatchObject({ code: 'DATA_LOSS' });
  expect(fs.readdirSync(join(home, 'cache'))).toEqual([]);
});
