import pLimit from 'p-limit';
import { hasReason } from '#errors';
import type { ByteRange, ObjectStore } from '#object-store';
import { type Batch, batchesOf } from './batch.js';
import { packCodec, roomToDecode } from './chunk-codec.js';
import { type Keyring, keyForObject, type SnapshotKey } from './cipher.js';
import { copyBytes } from './copy-bytes.js';
import { damaged, keyMissing } from './failures.js';
import { type Chunk, checkEncoding, type Pack } from './manifest.js';
import { mapAhead } from './map-ahead.js';
import { Slab, slabBytes } from './slab.js';

const windowChunks = 512;
/** Windows are fetched a few at a time, since each needs a request to every pack that has some of its chunks. */
const windowsAtOnce = 3;
const fetchesAhead = 3;
const readsAtOnce = 8;

/** Reading through a gap this small is cheaper than another request. */
const maxGapBytes = 256 * 1024;

/** Chunks that are decoded together in one slab, and the room that this takes. */
type Window = { chunks: Chunk[]; bytes: number };

type Loading = Window & { slab: Slab };

/** A chunk's stored bytes, and where they go. */
type Member = Pick<Chunk, 'pack' | 'offset' | 'length'> & { slab: Slab; place: number };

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

function* groupsOf(windows: Iterable<Window>): Generator<Window[]> {
  const group: Window[] = [];
  for (const window of windows) if (group.push(window) === windowsAtOnce) yield group.splice(0);
  if (group.length > 0) yield group;
}

/** Lays the stored chunks end to end, at the end of the slab. */
function membersOf({ chunks, slab }: Loading): Member[] {
  let next = chunks.reduce((start, { length }) => start - length, slab.bytes.length);
  return chunks.map(({ pack, offset, length }) => {
    next += length;
    return { pack, offset, length, slab, place: next - length };
  });
}

function readsOf(members: Member[]): Read[] {
  const reads: Read[] = [];
  const latest = new Map<Pack, Read>();
  for (const member of members.sort((left, right) => left.offset - right.offset)) {
    const { pack, offset, length } = member;
    let read = latest.get(pack);
    if (!read || offset - read.end > maxGapBytes || offset - read.start > slabBytes) {
      read = { pack, start: offset, end: offset, members: [] };
      reads.push(read);
      latest.set(pack, read);
    }
    read.end = Math.max(read.end, offset + length);
    read.members.push(member);
  }
  return reads;
}

async function fetchMembers(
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
    for (const { offset, length, slab, place } of members) {
      const [from, to] = [Math.max(offset, position), Math.min(offset + length, position + piece.length)];
      if (from < to)
        copyBytes(piece.subarray(from - position, to - position), slab.bytes, place + from - offset);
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

async function decode({ chunks, bytes, slab }: Loading, keys: Keyring): Promise<void> {
  const encoded = chunks.map(({ hash, size, pack, offset, length }) => {
    return { hash, size, offset, length, packKey: pack.key, key: keyOf(pack, keys) };
  });
  const number = await slab.run('decodeChunks', encoded, bytes);
  if (number === undefined) return;
  const { hash, offset, pack } = chunks[number] as Chunk;
  throw damaged(`chunk ${hash}, at byte ${offset} of the pack "${pack.key}",`, 'is damaged');
}

/** Yields the chunks verified and in order. It fetches and decodes some windows ahead, in as few ranges as it can. */
export function readChunks(
  store: ObjectStore,
  chunks: readonly Chunk[],
  keys: Keyring,
  signal?: AbortSignal,
): AsyncGenerator<Batch> {
  const limit = pLimit(readsAtOnce);

  async function load(group: Window[]): Promise<Loading[]> {
    const loadings = group.map((window) => ({ ...window, slab: Slab.take(window.bytes) }));
    const fetch = (read: Read): Promise<void> => limit(fetchMembers, store, read, signal);
    for await (const _ of mapAhead(readsOf(loadings.flatMap(membersOf)), readsAtOnce, fetch));
    for await (const _ of mapAhead(loadings, windowsAtOnce, (loading) => decode(loading, keys)));
    return loadings;
  }

  async function* loaded(): AsyncGenerator<Loading> {
    for await (const group of mapAhead(groupsOf(windowsOf(chunks)), fetchesAhead, load)) yield* group;
  }

  return batchesOf(loaded());
}
