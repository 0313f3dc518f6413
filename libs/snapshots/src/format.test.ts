import * as fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { DirectoryStore } from '#object-store';
import { describeTree, makeSampleTree, seededBytes, temporaryDirectory } from '#test-harness';
import { deriveKey, readManifest, restoreSnapshot, writeSnapshot } from './index.js';
import { decodeManifest, encodeManifest } from './manifest-object.js';

// Written by the first release. Never make it again: every later release must read these very bytes.
const fixture = join(__dirname, '..', 'fixtures', 'version-1');
const store = new DirectoryStore(fixture);
const stored = fs.readFileSync(join(fixture, 'snapshots', 'child', 'manifest'));
const key = deriveKey({ id: 'k', secret: seededBytes('key', 32) }, 'child');

it('reads version 1', async () => {
  const manifest = await readManifest(store, 'child', []);
  expect(manifest.origin).toMatchObject({ owner: { name: 'counter' }, runsc: { version: '20240729' } });
  const [checkpoint, volume] = [temporaryDirectory(), temporaryDirectory()];
  await restoreSnapshot(store, manifest, [], { checkpoint, 'volumes/data': volume });
  expect(fs.readFileSync(join(checkpoint, 'pages.img'), 'utf8')).toBe('memory');
  expect(describeTree(volume)).toEqual(describeTree(makeSampleTree(temporaryDirectory())));
});

it.each([
  ['"version":1', '"version":2'],
  ['"cipher":"none"', '"cipher":"later"'],
  ['"codec":"gzip"', '"codec":"later"'],
])('refuses a manifest whose %s became %s', async (known, newer) => {
  const changed = Buffer.from(stored.toString('latin1').replace(known, newer), 'latin1');
  await expect(decodeManifest('child', changed, [])).rejects.toMatchObject({ code: 'FAILED_PRECONDITION' });
});

it('refuses a pack with an unknown cipher, and a tree that its chunks do not fit', async () => {
  const manifest = await readManifest(store, 'child', []);
  const restore = (tree: string) => restoreSnapshot(store, manifest, [], { [tree]: temporaryDirectory() });
  manifest.trees.get('checkpoint')?.chunks.pop();
  await expect(restore('checkpoint')).rejects.toMatchObject({ code: 'DATA_LOSS' });
  for (const pack of manifest.packs) pack.cipher = 'later';
  await expect(restore('volumes/data')).rejects.toMatchObject({ code: 'FAILED_PRECONDITION' });
});

it.each(['../x', '/x', 'a//b', '.', 'a\0', '\u012e\u012e'])(
  'refuses a manifest with the path %j',
  async (path) => {
    const manifest = await readManifest(store, 'child', []);
    manifest.trees.get('checkpoint')?.entries.push({ type: 'hardlink', path, target: 'pages.img' });
    await expect(decodeManifest('child', await encodeManifest(manifest, key), [key])).rejects.toMatchObject({
      code: 'DATA_LOSS',
    });
  },
);

it('restores any mix of data and zeros', async () => {
  const { origin } = await readManifest(store, 'child', []);
  const run = fc
    .tuple(fc.nat(2), fc.oneof(fc.nat(9000), fc.constantFrom(4096, 8192, 1024 * 1024)))
    .map(([seed, size]) => (seed === 0 ? Buffer.alloc(size) : seededBytes(seed, size)));
  const property = fc.asyncProperty(
    fc.array(fc.array(run, { maxLength: 5 }), { maxLength: 4 }),
    async (files) => {
      const [source, target, fresh] = [
        temporaryDirectory(),
        temporaryDirectory(),
        new DirectoryStore(temporaryDirectory()),
      ];
      for (const [name, runs] of files.entries())
        fs.writeFileSync(join(source, `${name}`), Buffer.concat(runs));
      await writeSnapshot(fresh, { id: 'child', keys: [key], trees: { data: source }, origin });
      await restoreSnapshot(fresh, await readManifest(fresh, 'child', [key]), [key], { data: target });
      expect(describeTree(target)).toEqual(describeTree(source));
    },
  );
  await fc.assert(property, { numRuns: 25, seed: 1 });
});
