import { type HashedChunk, type PlainChunk, plainBytesOf } from './chunk-codec.js';
import type { Slab } from './slab.js';

/** Chunks, and their plain bytes end to end. The bytes are overwritten once the next batch is asked for. */
export type Batch = { chunks: readonly HashedChunk[]; data: Buffer };

/** Lends out the content of each slab, and then releases it. */
export async function* batchesOf(
  slabs: AsyncIterable<{ slab: Slab; chunks: readonly HashedChunk[] }>,
): AsyncGenerator<Batch> {
  for await (const { slab, chunks } of slabs) {
    yield { chunks, data: slab.bytes.subarray(0, plainBytesOf(chunks)) };
    slab.release();
  }
}

export async function* chunksIn(batches: AsyncIterable<Batch>): AsyncGenerator<PlainChunk> {
  for await (const { chunks, data } of batches) {
    let end = 0;
    for (const { hash, size } of chunks) {
      end += size;
      yield { hash, data: data.subarray(end - size, end) };
    }
  }
}
