import type { ObjectStore } from '#object-store';
import { encodeChunk, type PlainChunk, packCodec } from './chunk-codec.js';
import type { SnapshotKey } from './cipher.js';
import { cipher, encrypt, placeOf, tagBytes } from './gcm.js';
import { type Chunk, formatVersion, newPackKey, type Pack } from './manifest.js';
import { mapAhead } from './map-ahead.js';

export const fullPackBytes = 64 * 1024 * 1024;
const writeBytes = 1024 * 1024;

/** Streams chunks into the new packs of one snapshot. */
export class PackWriter {
  readonly chunks = new Map<string, Chunk>();
  private readonly packKeys: string[] = [];

  constructor(
    private readonly store: ObjectStore,
    private readonly key: SnapshotKey,
  ) {}

  async write(plain: AsyncIterable<PlainChunk>): Promise<void> {
    const { chunks, key } = this;
    const encoding = { codec: packCodec, cipher, keyId: key.keyId };
    const header = Buffer.from(
      `${JSON.stringify({ format: 'torpor-pack', version: formatVersion, ...encoding })}\n`,
    );
    const source = mapAhead(plain, 16, async ({ hash, data }) => ({
      hash,
      size: data.length,
      encoded: await encodeChunk(data),
    }));
    let next = await source.next();

    async function* fill(pack: Pack): AsyncGenerator<Buffer> {
      const pieces: Buffer[] = [header];
      let written = 0;
      for (; !next.done && pack.size < fullPackBytes; next = await source.next()) {
        const { hash, size, encoded } = next.value;
        const length = encoded.length + tagBytes;
        chunks.set(hash, { hash, size, pack, offset: pack.size, length });
        pieces.push(...encrypt(key, ...placeOf(pack.key, pack.size), [encoded]));
        pack.size += length;
        if (pack.size - written < writeBytes) continue;
        yield Buffer.concat(pieces.splice(0));
        written = pack.size;
      }
      yield Buffer.concat(pieces);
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
