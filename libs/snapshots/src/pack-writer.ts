import type { ObjectStore } from '#object-store';
import { encodeChunk, type PlainChunk, packEncoding } from './chunk-codec.js';
import { type Chunk, formatVersion, newPackKey, type Pack } from './manifest.js';
import { mapAhead } from './map-ahead.js';

export const fullPackBytes = 64 * 1024 * 1024;
const writeBytes = 1024 * 1024;

const header = Buffer.from(
  `${JSON.stringify({ format: 'torpor-pack', version: formatVersion, ...packEncoding })}\n`,
);

/** Streams chunks into the new packs of one snapshot. */
export class PackWriter {
  readonly chunks = new Map<string, Chunk>();
  private readonly keys: string[] = [];

  constructor(
    private readonly store: ObjectStore,
    private readonly id: string,
  ) {}

  async write(plain: AsyncIterable<PlainChunk>): Promise<void> {
    const { chunks } = this;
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
        chunks.set(hash, { hash, size, pack, offset: pack.size, length: encoded.length });
        pieces.push(encoded);
        pack.size += encoded.length;
        if (pack.size - written < writeBytes) continue;
        yield Buffer.concat(pieces.splice(0));
        written = pack.size;
      }
      yield Buffer.concat(pieces);
    }

    try {
      while (!next.done) {
        const pack = { key: newPackKey(this.id), size: header.length, ...packEncoding };
        this.keys.push(pack.key);
        await this.store.put(pack.key, fill(pack));
      }
    } finally {
      await source.return(undefined);
    }
  }

  /** Only for packs that no manifest can name. What cannot be deleted now is left to the collector. */
  async discard(): Promise<void> {
    await this.store.delete(this.keys).catch(() => {});
  }
}
