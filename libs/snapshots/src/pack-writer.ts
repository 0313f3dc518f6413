import { availableParallelism } from 'node:os';
import type { ObjectStore } from '#object-store';
import {
  type HashedChunk,
  type PlainChunk,
  packCodec,
  plainBytesOf,
  roomToEncode,
  sumOf,
} from './chunk-codec.js';
import type { SnapshotKey } from './cipher.js';
import { copyBytes } from './copy-bytes.js';
import { filesChanged } from './failures.js';
import { cipher } from './gcm.js';
import { type Chunk, formatVersion, newPackKey, type Pack } from './manifest.js';
import { mapAhead } from './map-ahead.js';
import { Slab } from './slab.js';

export const fullPackBytes = 64 * 1024 * 1024;
const batchBytes = 2 * 1024 * 1024;
/** Each keeps one core busy. */
const slabsAhead = Math.min(4, availableParallelism());

type Filled = { slab: Slab; members: HashedChunk[] };

async function* inSlabs(plain: AsyncIterable<PlainChunk>): AsyncGenerator<Filled> {
  let current: (Filled & { end: number; room: number }) | undefined;
  for await (const { hash, data } of plain) {
    const room = roomToEncode(data.length);
    if (current && current.room + room > batchBytes) {
      yield current;
      current = undefined;
    }
    current ??= { slab: Slab.take(room), members: [], end: 0, room: 0 };
    current.members.push({ hash, size: data.length });
    current.end += copyBytes(data, current.slab.bytes, current.end);
    current.room += room;
  }
  if (current) yield current;
}

async function compressed({ slab, members }: Filled): Promise<Filled & { lengths: number[] }> {
  const lengths = await slab.run('compressChunks', members, plainBytesOf(members));
  if (!lengths) throw filesChanged();
  return { slab, members, lengths };
}

/** Streams chunks into the new packs of one snapshot. */
export class PackWriter {
  readonly chunks = new Map<string, Chunk>();
  private readonly packKeys: string[] = [];

  constructor(
    private readonly store: ObjectStore,
    private readonly key: SnapshotKey,
  ) {}

  /** Is done with the bytes of each chunk before it asks for the next. */
  async write(plain: AsyncIterable<PlainChunk>): Promise<void> {
    const { chunks, key } = this;
    const encoding = { codec: packCodec, cipher, keyId: key.keyId };
    const header = Buffer.from(
      `${JSON.stringify({ format: 'torpor-pack', version: formatVersion, ...encoding })}\n`,
    );
    const source = mapAhead(inSlabs(plain), slabsAhead, compressed);
    let next = await source.next();

    async function* fill(pack: Pack): AsyncGenerator<Buffer> {
      yield header;
      for (; !next.done && pack.size < fullPackBytes; next = await source.next()) {
        const { slab, members, lengths } = next.value;
        const bytes = sumOf(lengths);
        await slab.run('encryptChunks', { key, packKey: pack.key, offset: pack.size, lengths }, bytes);
        for (const [index, member] of members.entries()) {
          const length = lengths[index] as number;
          chunks.set(member.hash, { ...member, pack, offset: pack.size, length });
          pack.size += length;
        }
        // A store may keep what it is given.
        const piece = Buffer.allocUnsafe(bytes);
        copyBytes(slab.bytes.subarray(0, bytes), piece, 0);
        slab.release();
        yield piece;
      }
    }

    try {
      while (!next.done) {
        const pack = { key: newPackKey(key.snapshotId), size: header.length, ...encoding };
        this.packKeys.push(pack.key);
        await this.store.put(pack.key, fill(pack));
      }
    } finally {
      await source.return(undefined);
    }
  }

  /** Only for packs that no manifest can name. What cannot be deleted now is left to the collector. */
  async discard(): Promise<void> {
    await this.store.delete(this.packKeys).catch(() => {});
  }
}
