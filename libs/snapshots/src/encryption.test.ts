import * as fs from 'node:fs';
import { join } from 'node:path';
import { DirectoryStore } from '#object-store';
import { describeTree, listKeys, makeSampleTree, seededBytes, temporaryDirectory } from '#test-harness';
import { encodeChunk } from './chunk-codec.js';
import { encrypt, placeOf } from './gcm.js';
import {
  deriveKey,
  type Keyring,
  readChunks,
  readManifest,
  requireKeys,
  restoreSnapshot,
  type SnapshotOrigin,
  writeSnapshot,
} from './index.js';
import { decodeManifest } from './manifest-object.js';

const fixture = (name: string) => join(__dirname, '..', 'fixtures', name);
const lender = { id: 'lender.1', secret: Buffer.alloc(32, 1) };
const borrower = { id: 'borrower.1', secret: Buffer.alloc(32, 2) };
const [parentKey, childKey] = [deriveKey(lender, 'parent'), deriveKey(borrower, 'child')];
const keys = [parentKey, childKey];
const damage = { code: 'DATA_LOSS', reason: 'SNAPSHOT_DAMAGED' };
const noise = seededBytes(1, 600_000);

let origin: SnapshotOrigin;
let root: string;
let store: DirectoryStore;
let source: string;
beforeEach(async () => {
  [root, source] = [temporaryDirectory(), temporaryDirectory()];
  store = new DirectoryStore(root);
  ({ origin } = await readManifest(new DirectoryStore(fixture('version-1')), 'child', []));
  fs.writeFileSync(join(source, 'noise'), noise);
});

const read = (key: string) => fs.readFileSync(join(root, key));
const write = (id: string, given: Keyring = keys, parent?: string) =>
  writeSnapshot(store, { id, parent, keys: given, trees: { data: source }, origin });

async function restored(id: string, given: Keyring = keys, tree = 'data') {
  const target = temporaryDirectory();
  await restoreSnapshot(store, await readManifest(store, id, given), given, { [tree]: target });
  return describeTree(target);
}

// Never make it again: every later release must read these very bytes.
it("reads the encrypted fixture, whose child names another atespace's pack", async () => {
  store = new DirectoryStore(fixture('version-1-encrypted'));
  const { packs } = await readManifest(store, 'child', keys);
  expect(packs.map(({ keyId }) => keyId).sort()).toEqual(['borrower.1', 'lender.1']);
  expect(await restored('child', keys, 'volumes/data')).toEqual(
    describeTree(makeSampleTree(temporaryDirectory())),
  );
  const checkpoint = temporaryDirectory();
  await restoreSnapshot(store, await readManifest(store, 'child', keys), keys, { checkpoint });
  expect(fs.readFileSync(join(checkpoint, 'pages.img'))).toEqual(seededBytes(1, 2000));
});

it('shows neither content nor listing in the store', async () => {
  const [manifest, pack] = (await write('parent')).objects.map(read);
  // zstd leaves noise as it is, so a plain pack would hold it.
  expect(pack.includes(noise.subarray(1000, 1032))).toBe(false);
  expect(manifest.includes(Buffer.from('1f8b0800', 'hex'))).toBe(false);
  expect(JSON.parse(manifest.toString('utf8', 0, manifest.indexOf('\n')))).toEqual({
    format: 'torpor-snapshot',
    version: 1,
    id: 'parent',
    codec: 'gzip',
    cipher: 'aes-256-gcm',
    keyId: 'lender.1',
  });
});

it('takes a change to any byte of a manifest for damage', async () => {
  const stored = read((await write('parent')).objects[0]);
  for (let place = 0; place < stored.length; place++) {
    const changed = Buffer.from(stored);
    changed[place] ^= 2;
    await expect(decodeManifest('parent', changed, keys)).rejects.toMatchObject(damage);
    await expect(decodeManifest('parent', stored.subarray(0, place), keys)).rejects.toMatchObject(damage);
  }
});

it('opens a chunk by its range alone, and only at its place', async () => {
  await write('parent');
  const [, chunk] = (await readManifest(store, 'parent', keys)).trees.get('data')?.chunks ?? [];
  const bytes = read(chunk.pack.key).subarray(chunk.offset, chunk.offset + chunk.length);
  async function openAt(key: string, offset: number) {
    await store.put(key, Buffer.concat([Buffer.alloc(offset), bytes]));
    const { value } = await readChunks(
      store,
      [{ ...chunk, offset, pack: { ...chunk.pack, key } }],
      keys,
    ).next();
    return value.data;
  }
  const plain = await openAt(chunk.pack.key, chunk.offset);
  expect([plain.length, noise.includes(plain)]).toEqual([chunk.size, true]);
  await expect(openAt(chunk.pack.key, chunk.offset + 1)).rejects.toMatchObject(damage);
  await expect(openAt('snapshots/parent/0123456789abcdef', chunk.offset)).rejects.toMatchObject(damage);
});

it("takes no other content for an inherited chunk, even from one who has the parent's key", async () => {
  await write('parent');
  await write('child', keys, 'parent');
  const [chunk] = (await readManifest(store, 'child', keys)).trees.get('data')?.chunks ?? [];
  const frame = await encodeChunk(seededBytes('forged', chunk.size));
  const forged = Buffer.concat(encrypt(parentKey, ...placeOf(chunk.pack.key, chunk.offset), [frame]));
  expect(forged).toHaveLength(chunk.length);
  const pack = read(chunk.pack.key);
  forged.copy(pack, chunk.offset);
  await store.put(chunk.pack.key, pack);
  await expect(restored('child')).rejects.toMatchObject(damage);
});

it('takes no plain snapshot, nor another of the same atespace, for the one that it has a key for', async () => {
  fs.cpSync(fixture('version-1'), root, { recursive: true });
  await expect(readManifest(store, 'child', [])).resolves.toBeDefined();
  await expect(readManifest(store, 'child', keys)).rejects.toMatchObject(damage);
  await expect(write('child')).rejects.toMatchObject(damage);

  const other = read((await write('other', [deriveKey(borrower, 'other')])).objects[0]);
  const renamed = Buffer.from(other.toString('latin1').replace('"other"', '"child"'), 'latin1');
  for (const forged of [other, renamed])
    await expect(decodeManifest('child', forged, keys)).rejects.toMatchObject(damage);
});

it("opens no other snapshot of an atespace with one snapshot's key", async () => {
  await write('parent');
  const sibling = { ...deriveKey(lender, 'sibling'), snapshotId: 'parent' };
  await expect(readManifest(store, 'parent', [sibling])).rejects.toMatchObject(damage);
});

it('names a key that is missing', async () => {
  await write('parent');
  await write('child', keys, 'parent');
  const missing = { reason: 'SNAPSHOT_KEY_MISSING', message: expect.stringContaining('"lender.1"') };
  await expect(restored('parent', [])).rejects.toMatchObject(missing);
  await expect(restored('child', [childKey])).rejects.toMatchObject(missing);
  expect(() => requireKeys({ parent: 'lender.1' }, [childKey])).toThrow(expect.objectContaining(missing));
});

it('writes again what it has no key to share', async () => {
  await write('parent');
  const { objects } = await write('child', [childKey], 'parent');
  expect(objects.toSorted()).toEqual(await listKeys(store, 'snapshots/child/'));
});

it('leaves nothing in the clear when its parent is plain', async () => {
  fs.cpSync(fixture('version-1'), root, { recursive: true });
  source = makeSampleTree(temporaryDirectory());
  const own = [deriveKey(borrower, 'next')];
  const { objects } = await write('next', own, 'child');
  expect(objects.toSorted()).toEqual(await listKeys(store, 'snapshots/next/'));
  expect(await restored('next', own)).toEqual(describeTree(source));
});
