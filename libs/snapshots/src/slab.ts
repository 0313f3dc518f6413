import { join } from 'node:path';
import { ThreadPool } from '#concurrency';
import { packageRoot } from '#toolchain';
import { decodeChunks, type EncodedChunk, type HashedChunk, hashChunks } from './chunk-codec.js';
import type { SlabJob, SlabResult } from './slab-thread.js';

export const slabBytes = 8 * 1024 * 1024;

/** Less is done sooner than it is handed to a thread. */
const leastThreadBytes = 256 * 1024;
const maxSpares = 8;
const sparesKeptMs = 30_000;

// A thread runs the built file, also when this one runs from source.
const threads = new ThreadPool<SlabJob, SlabResult>(
  join(packageRoot(), 'dist/libs/snapshots/src/slab-thread.js'),
);
const spares: Slab[] = [];
const forgetSpares = setTimeout(() => spares.splice(0), sparesKeptMs).unref();

/**
 * A large buffer that a thread can work on without a copy. Slabs are used again and again, since fresh
 * memory costs more in page faults than hashing it does.
 */
export class Slab {
  readonly bytes: Buffer<SharedArrayBuffer>;

  private constructor(size: number) {
    this.bytes = Buffer.from(new SharedArrayBuffer(size));
  }

  /** It still holds whatever its last user left there. */
  static take(leastBytes = 0): Slab {
    return leastBytes > slabBytes ? new Slab(leastBytes) : (spares.pop() ?? new Slab(slabBytes));
  }

  /** For when nothing reads or writes it any more. One that is never released is merely collected. */
  release(): void {
    if (this.bytes.length === slabBytes && spares.length < maxSpares) spares.push(this);
    forgetSpares.refresh();
  }

  async hash(sizes: number[]): Promise<HashedChunk[]> {
    if (isLittle(sizes)) return hashChunks(this.bytes, sizes);
    return (await threads.run({ memory: this.bytes.buffer, sizes })).hashed ?? [];
  }

  /** As `decodeChunks`. */
  async decode(chunks: EncodedChunk[]): Promise<number | undefined> {
    if (isLittle(chunks.map(({ size }) => size))) return decodeChunks(this.bytes, chunks);
    return (await threads.run({ memory: this.bytes.buffer, chunks })).damaged;
  }
}

const isLittle = (sizes: number[]): boolean => sizes.reduce((sum, size) => sum + size, 0) < leastThreadBytes;
