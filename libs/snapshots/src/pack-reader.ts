import pLimit from 'p-limit';
import { hasReason } from '#errors';
import type { ByteRange, ObjectStore } from '#object-store';
import { decodeChunk, type PlainChunk, packCodec } from './chunk-codec.js';
import { type Keyring, keyForObject, type SnapshotKey } from './cipher.js';
import { damaged, keyMissing } from './failures.js';
import { type Chunk, checkEncoding, type Pack } from './manifest.js';
import { mapAhead } from './map-ahead.js';

const windowBytes = 8 * 1024 * 1024;
const windowChunks = 512;
const windowsAhead = 3;
const readsAtOnce = 8;
const chunksAhead = 16;

/** Reading through a gap this small is cheaper than another request. */
const maxGapBytes = 256 * 1024;

type Read = ByteRange & { pack: Pack; members: [placeInWindow: number, Chunk][] };

function* windowsOf(chunks: readonly Chunk[]): Generator<Chunk[]> {
  const window: Chunk[] = [];
  let bytes = 0;
  for (const chunk of chunks) {
    window.push(chunk);
    bytes += chunk.length;
    if (bytes < windowBytes && window.length < windowChunks) continue;
    yield window.splice(0);
    bytes = 0;
  }
  if (window.length > 0) yield window;
}

function readsOf(window: Chunk[]): Read[] {
  const reads: Read[] = [];
  const latest = new Map<Pack, Read>();
  for (const [place, chunk] of [...window.entries()].sort(
    ([, left], [, right]) => left.offset - right.offset,
  )) {
    const { pack, offset, length } = chunk;
    let read = latest.get(pack);
    if (!read || offset - read.end > maxGapBytes || offset - read.start > 2 * windowBytes) {
      read = { pack, start: offset, end: offset, members: [] };
      reads.push(read);
      latest.set(pack, read);
    }
    read.end = Math.max(read.end, offset + length);
    read.members.push([place, chunk]);
  }
  return reads;
}

async function fetchRange(
  store: ObjectStore,
  { pack, start, end }: Read,
  signal?: AbortSignal,
): Promise<Buffer> {
  signal?.throwIfAborted();
  const stream = await store.get(pack.key, { start, end }).catch((error) => {
    throw hasReason(error, 'OBJECT_NOT_FOUND') ? damaged(`pack "${pack.key}"`, 'is missing', error) : error;
  });
  const bytes = Buffer.allocUnsafe(end - start);
  let filled = 0;
  for await (const piece of stream) {
    signal?.throwIfAborted();
    bytes.set(piece, filled);
    filled += piece.length;
  }
  if (filled < bytes.length) throw damaged(`pack "${pack.key}"`, 'is cut short');
  return bytes;
}

function keyOf(pack: Pack, keys: Keyring): SnapshotKey | undefined {
  checkEncoding(pack.key, pack, packCodec);
  if (pack.cipher === 'none') return undefined;
  const key = keyForObject(keys, pack.key);
  if (key?.keyId !== pack.keyId) throw keyMissing(pack.key, pack.keyId);
  return key;
}

/** Yields the chunks verified and in order, reading ahead a few windows, each in as few ranges as it can. */
export function readChunks(
  store: ObjectStore,
  chunks: readonly Chunk[],
  keys: Keyring,
  signal?: AbortSignal,
): AsyncGenerator<PlainChunk> {
  const limit = pLimit(readsAtOnce);

  async function fetchWindow(window: Chunk[]): Promise<[Chunk, Buffer][]> {
    const encoded: [Chunk, Buffer][] = [];
    const fetch = (read: Read): Promise<[Read, Buffer]> =>
      limit(async () => [read, await fetchRange(store, read, signal)]);
    for await (const [{ start, members }, bytes] of mapAhead(readsOf(window), readsAtOnce, fetch)) {
      for (const [place, chunk] of members) {
        encoded[place] = [chunk, bytes.subarray(chunk.offset - start, chunk.offset - start + chunk.length)];
      }
    }
    return encoded;
  }

  async function* fetched(): AsyncGenerator<[Chunk, Buffer]> {
    for await (const window of mapAhead(windowsOf(chunks), windowsAhead, fetchWindow)) yield* window;
  }

  return mapAhead(fetched(), chunksAhead, async ([chunk, encoded]) => ({
    hash: chunk.hash,
    data: await decodeChunk(chunk, encoded, keyOf(chunk.pack, keys)),
  }));
}
