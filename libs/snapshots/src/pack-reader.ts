import pLimit from 'p-limit';
import { hasReason } from '#errors';
import type { ByteRange, ObjectStore } from '#object-store';
import { type Batch, batchesOf } from './batch.js';
import { packCodec, roomToDecode } from './chunk-codec.js';
import { type Keyring, keyForObject, type SnapshotKey } from './cipher.js';
import { damaged, keyMissing } from './failures.js';
import { type Chunk, checkEncoding, type Pack } from './manifest.js';
import { mapAhead } from './map-ahead.js';
import { Slab, slabBytes } from './slab.js';

const windowChunks = 512;
const windowsAhead = 5;
const readsAtOnce = 8;

/** Reading through a gap this small is cheaper than another request. */
const maxGapBytes = 256 * 1024;

/** Chunks that are decoded together in one slab, and the room that this takes. */
type Window = { chunks: Chunk[]; bytes: number };

/** A chunk's stored bytes, and the place in the slab where they go. */
type Member = Pick<Chunk, 'pack' | 'offset' | 'length'> & { place: number };

/** Its members are in the order of their offsets. */
type Read = ByteRange & { pack: Pack; members: Member[] };

function* windowsOf(chunks: readonly Chunk[]): Generator<Window> {
  let window: Window = { chunks: [], bytes: 0 };
  for (const chunk of chunks) {
    const isFull = window.bytes + roomToDecode(chunk) > slabBytes || window.chunks.length === windowChunks;
    if (isFull && window.chunks.length > 0) {
      yield window;
      window = { chunks: [], bytes: 0 };
    }
    window.chunks.push(chunk);
    window.bytes += roomToDecode(chunk);
  }
  if (window.chunks.length > 0) yield window;
}

/** The reads that lay the stored chunks end to end, up to the place `end`. */
function readsOf(chunks: Chunk[], end: number): Read[] {
  let next = chunks.reduce((start, { length }) => start - length, end);
  const members = chunks.map(({ pack, offset, length }): Member => {
    next += length;
    return { pack, offset, length, place: next - length };
  });
  const reads: Read[] = [];
  const latest = new Map<Pack, Read>();
  for (const member of members.sort((left, right) => left.offset - right.offset)) {
    const { pack, offset, length } = member;
    let read = latest.get(pack);
    if (!read || offset - read.end > maxGapBytes || offset - read.start > 2 * slabBytes) {
      read = { pack, start: offset, end: offset, members: [] };
      reads.push(read);
      latest.set(pack, read);
    }
    read.end = Math.max(read.end, offset + length);
    read.members.push(member);
  }
  return reads;
}

async function fetchInto(
  target: Buffer,
  store: ObjectStore,
  { pack, start, end, members }: Read,
  signal?: AbortSignal,
): Promise<void> {
  signal?.throwIfAborted();
  const stream = await store.get(pack.key, { start, end }).catch((error) => {
    throw hasReason(error, 'OBJECT_NOT_FOUND') ? damaged(`pack "${pack.key}"`, 'is missing', error) : error;
  });
  let position = start;
  for await (const piece of stream as AsyncIterable<Buffer>) {
    signal?.throwIfAborted();
    for (const { offset, length, place } of members) {
      const [from, to] = [Math.max(offset, position), Math.min(offset + length, position + piece.length)];
      if (from < to) piece.copy(target, place + from - offset, from - position, to - position);
    }
    position += piece.length;
  }
  if (position < end) throw damaged(`pack "${pack.key}"`, 'is cut short');
}

function keyOf(pack: Pack, keys: Keyring): SnapshotKey | undefined {
  checkEncoding(pack.key, pack, packCodec);
  if (pack.cipher === 'none') return undefined;
  const key = keyForObject(keys, pack.key);
  if (key?.keyId !== pack.keyId) throw keyMissing(pack.key, pack.keyId);
  return key;
}

/** Yields the chunks verified and in order. It fetches and decodes a few windows ahead, each in as few ranges as it can. */
export function readChunks(
  store: ObjectStore,
  chunks: readonly Chunk[],
  keys: Keyring,
  signal?: AbortSignal,
): AsyncGenerator<Batch> {
  const limit = pLimit(readsAtOnce);

  async function decodeWindow({ chunks, bytes }: Window): Promise<{ slab: Slab; chunks: Chunk[] }> {
    const encoded = chunks.map(({ pack, ...chunk }) => ({
      ...chunk,
      packKey: pack.key,
      key: keyOf(pack, keys),
    }));
    const slab = Slab.take(bytes);
    const fetch = (read: Read): Promise<void> => limit(fetchInto, slab.bytes, store, read, signal);
    for await (const _ of mapAhead(readsOf(chunks, slab.bytes.length), readsAtOnce, fetch));
    const number = await slab.run('decodeChunks', encoded, bytes);
    if (number === undefined) return { slab, chunks };
    const { hash, offset, pack } = chunks[number] as Chunk;
    throw damaged(`chunk ${hash}, at byte ${offset} of the pack "${pack.key}",`, 'is damaged');
  }

  return batchesOf(mapAhead(windowsOf(chunks), windowsAhead, decodeWindow));
}
