import type { HashedChunk, PlainChunk } from './chunk-codec.js';
import type { Slab } from './slab.js';

/** Chunks, and their plain bytes end to end. The bytes are overwritten once the next batch is asked for. */
export type Batch = { chunks: readonly HashedChunk[]; data: Buffer };

/** Lends out the content of each slab, and then releases it. */
export async function* batchesOf(
  slabs: AsyncIterable<{ slab: Slab; chunks: readonly HashedChunk[] }>,
): AsyncGenerator<Batch> {
  for await (const { slab, chunks } of slabs) {
    const bytes = chunks.reduce((sum, { size }) => sum + size, 0);
    yield { chunks, data: slab.bytes.subarray(0, bytes) };
    slab.release();
  }
}

/** The wanted chunks, in buffers of their own. */
export function* copiesFrom(
  { chunks, data }: Batch,
  isWanted: (hash: string) => boolean = () => true,
): Generator<PlainChunk> {
  let end = 0;
  for (const { hash, size } of chunks) {
    end += size;
    if (isWanted(hash)) yield { hash, data: Buffer.from(data.subarray(end - size, end)) };
  }
}
