import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import * as zstd from '@mongodb-js/zstd';
import fc from 'fast-check';
import { isTreePath } from '#file-trees';
import { DirectoryStore } from '#object-store';
import { seededBytes, temporaryDirectory } from '#test-harness';
import { decodeChunks, encodeChunk, hashOf } from './chunk-codec.js';
import { deriveKey } from './cipher.js';
import type { Chunk, Manifest } from './manifest.js';
import { decodeManifest, encodeManifest } from './manifest-object.js';
import { readChunks } from './pack-reader.js';
import { PackWriter } from './pack-writer.js';
import { decompressedBound } from './zstd-frame.js';

jest.mock('@mongodb-js/zstd', () => {
  const real = jest.requireActual('@mongodb-js/zstd');
  return { ...real, decompress: jest.fn(real.decompress) };
});

fc.configureGlobal({ seed: 1, numRuns: 200 });

const stored = readFileSync(join(__dirname, '../fixtures/version-1/snapshots/child/manifest'));
const bodyStart = stored.indexOf('\n') + 1;
const pack = { key: 'snapshots/s/0123456789abcdef', size: 2 ** 40, codec: 'zstd', cipher: 'none', keyId: '' };
const key = deriveKey({ id: 'k', secret: seededBytes('key', 32) }, 's');
const decodePlain = (object: Buffer) => decodeManifest('child', object, []);
const writtenAndRead = async (manifest: Manifest) =>
  decodeManifest('s', await encodeManifest(manifest, key), [key]);

/** A function that replaces, cuts out or adds a few bytes. */
const mutation = fc
  .tuple(fc.nat(), fc.oneof(fc.nat(4), fc.nat()), fc.uint8Array({ maxLength: 4 }))
  .map(([place, removed, added]) => (bytes: Buffer) => {
    const start = place % (bytes.length + 1);
    return Buffer.concat([bytes.subarray(0, start), added, bytes.subarray(start + removed)]);
  });

const isRefusal = ({ reason, message }: { reason: string; message: string }) => {
  expect(['SNAPSHOT_DAMAGED', 'SNAPSHOT_TOO_NEW']).toContain(reason);
  expect(message).toContain('"snapshots/');
};

describe('a manifest', () => {
  const byte = fc.integer({ min: 1, max: 255 }).map((code) => String.fromCharCode(code));
  const text = fc.string({ unit: byte, minLength: 1 });
  const path = text.filter(isTreePath);
  const common = { path, mode: fc.nat(0o7777), uid: fc.nat(), gid: fc.nat(), mtime: fc.maxSafeInteger() };
  const entry = fc.oneof(
    fc.record({ type: fc.constantFrom('directory', 'fifo'), ...common }),
    fc.record({ type: fc.constant('file'), size: fc.maxSafeNat(), ...common }),
    fc.record({ type: fc.constant('symlink'), target: text, ...common }),
    fc.record({ type: fc.constant('hardlink'), path, target: path }),
  );
  const length = fc.integer({ min: 1, max: 2 ** 24 });
  const hash = fc.nat().map((number) => seededBytes(number, 32).toString('base64url'));
  const chunk = fc.record({ hash, size: length, pack: fc.constant(pack), offset: fc.nat(), length });
  const tree = fc.record({ entries: fc.array(entry), chunks: fc.array(chunk) });

  /** A manifest whose header vouches for any body, so that the checksum does not shield the parser. */
  function sealed(body: Buffer) {
    const header = { ...JSON.parse(stored.toString('utf8', 0, bodyStart)), hash: hashOf(body) };
    return Buffer.concat([Buffer.from(`${JSON.stringify(header)}\n`), body]);
  }

  it('is read as it was written', async () => {
    const { origin } = await decodePlain(stored);
    const named = fc.uniqueArray(fc.tuple(path, tree), { selector: ([name]) => name, maxLength: 3 });
    await fc.assert(
      fc.asyncProperty(named, async (pairs) => {
        const trees = new Map(pairs);
        const manifest = { id: 's', origin, trees, treeNames: [...trees.keys()], packs: [pack] } as Manifest;
        expect(await writtenAndRead(manifest)).toEqual(manifest);
      }),
    );
  });

  it('is never made of arbitrary bytes', () =>
    fc.assert(
      fc.asyncProperty(fc.uint8Array(), async (bytes) => {
        for (const object of [Buffer.from(bytes), sealed(Buffer.from(bytes)), sealed(gzipSync(bytes))])
          isRefusal(await decodePlain(object).catch((error) => error));
      }),
    ));

  it('is never misread after a change', async () => {
    const original = await decodePlain(stored);
    await fc.assert(
      fc.asyncProperty(mutation, (mutate) =>
        decodePlain(mutate(stored)).then((read) => expect(read).toEqual(original), isRefusal),
      ),
    );
  });

  it('is refused or well formed after a change that its checksum covers', () => {
    const lines = gunzipSync(stored.subarray(bodyStart));
    const isStable = async (read: Manifest) =>
      expect(await writtenAndRead(read)).toEqual({ ...read, id: 's' });
    return fc.assert(
      fc.asyncProperty(mutation, async (mutate) =>
        decodePlain(sealed(gzipSync(mutate(lines)))).then(isStable, isRefusal),
      ),
    );
  });

  it.each(['../outside', 'checkpoint'])('is refused with a further tree named %s', async (name) => {
    const line = Buffer.from(`${JSON.stringify({ type: 'tree', name })}\n`);
    const body = gzipSync(Buffer.concat([gunzipSync(stored.subarray(bodyStart)), line]));
    await expect(decodePlain(sealed(body))).rejects.toMatchObject({ code: 'DATA_LOSS' });
  });
});

describe('a pack', () => {
  const content = fc
    .tuple(fc.nat(), fc.integer({ min: 1, max: 300_000 }), fc.constantFrom(1, 50, 300_000))
    .map(([number, size, period]) => Buffer.alloc(size, seededBytes(number, Math.min(size, period))));

  async function readAll(store: DirectoryStore, chunks: Chunk[]) {
    const read: Buffer[] = [];
    for await (const { data } of readChunks(store, chunks, [key])) read.push(Buffer.from(data));
    return Buffer.concat(read);
  }

  it('gives back its chunks, and after a change those or a refusal', () =>
    fc.assert(
      fc.asyncProperty(
        fc.array(content, { minLength: 1, maxLength: 4 }),
        mutation,
        async (pieces, mutate) => {
          const root = temporaryDirectory();
          const store = new DirectoryStore(root);
          const writer = new PackWriter(store, key);
          const plain = pieces.map((data) => ({ hash: hashOf(data), data }));
          await writer.write(
            (async function* () {
              yield* plain;
            })(),
          );
          const chunks = plain.flatMap(({ hash }) => writer.chunks.get(hash) ?? []);
          const isWhole = (read: Buffer) => expect(read.equals(Buffer.concat(pieces))).toBe(true);
          isWhole(await readAll(store, chunks));

          const object = String(chunks[0]?.pack.key);
          await store.put(object, mutate(readFileSync(join(root, object))));
          await readAll(store, chunks).then(isWhole, isRefusal);
        },
      ),
      { numRuns: 60 },
    ));

  it('has frames whose bound is no less than their content, and near it', () =>
    fc.assert(
      fc.asyncProperty(content, async (data) => {
        const slack = decompressedBound(await encodeChunk(data)) - data.length;
        expect(slack).toBeGreaterThanOrEqual(0);
        expect(slack).toBeLessThan(128 * 1024);
      }),
    ));

  const isDamaged = async (plain: Buffer, encoded: Buffer) => {
    const chunk = {
      hash: hashOf(plain),
      size: plain.length,
      packKey: pack.key,
      offset: 0,
      length: encoded.length,
    };
    return (await decodeChunks(Buffer.concat([plain, encoded]), [chunk])) === 0;
  };

  it('has no chunk of arbitrary bytes', async () => {
    expect(await isDamaged(Buffer.from('x'), await encodeChunk(Buffer.from('x')))).toBe(false);
    await fc.assert(
      fc.asyncProperty(fc.constantFrom('', '28b52ffd'), fc.uint8Array(), async (start, rest) => {
        const encoded = Buffer.concat([Buffer.from(start, 'hex'), rest]);
        expect(await isDamaged(Buffer.from('x'), encoded)).toBe(true);
      }),
    );
  });

  it('does not decompress a chunk that would swell far past its size', async () => {
    const frame = await encodeChunk(Buffer.alloc(16 * 1024 * 1024));
    const small = await encodeChunk(Buffer.alloc(4096));
    jest.mocked(zstd.decompress).mockClear();
    for (const encoded of [frame, Buffer.concat([small, frame])])
      expect(await isDamaged(Buffer.alloc(4096), encoded)).toBe(true);
    expect(zstd.decompress).not.toHaveBeenCalled();
  });
});
