import { join } from 'node:path';
import { ThreadPool } from '#concurrency';
import { packageRoot } from '#toolchain';
import { doJob, type InputOf, type JobName, type OutputOf, type SlabJob } from './slab-jobs.js';

export const slabBytes = 8 * 1024 * 1024;

/** Less is done sooner than it is handed to a thread. */
const leastThreadBytes = 256 * 1024;
const maxSpares = 32;
const sparesKeptMs = 30_000;

// A thread runs the built file, also when this one runs from source.
const threads = new ThreadPool<SlabJob, unknown>(
  join(packageRoot(), 'dist/libs/snapshots/src/slab-thread.js'),
);
/** The last to be released is taken first, so that those that a burst has left run out. */
let spares: { slab: Slab; releasedAt: number }[] = [];
setInterval(() => {
  spares = spares.filter(({ releasedAt }) => performance.now() - releasedAt < sparesKeptMs);
}, sparesKeptMs / 2).unref();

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
    return leastBytes > slabBytes ? new Slab(leastBytes) : (spares.pop()?.slab ?? new Slab(slabBytes));
  }

  /** For when nothing reads or writes it any more. One that is never released is merely collected. */
  release(): void {
    if (this.bytes.length === slabBytes && spares.length < maxSpares)
      spares.push({ slab: this, releasedAt: performance.now() });
  }

  /** Does a job on its content, in a thread unless that concerns few bytes. */
  async run<Name extends JobName>(
    name: Name,
    input: InputOf<Name>,
    workBytes: number,
  ): Promise<OutputOf<Name>> {
    const job = { memory: this.bytes.buffer, name, input };
    return (workBytes < leastThreadBytes ? doJob(job) : threads.run(job)) as Promise<OutputOf<Name>>;
  }
}
