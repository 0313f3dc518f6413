import { serveJobs } from '#concurrency';
import { decodeChunks, type EncodedChunk, type HashedChunk, hashChunks } from './chunk-codec.js';

export type SlabJob = { memory: SharedArrayBuffer } & ({ sizes: number[] } | { chunks: EncodedChunk[] });

export type SlabResult = { hashed?: HashedChunk[]; damaged?: number };

serveJobs(async (job: SlabJob): Promise<SlabResult> => {
  const bytes = Buffer.from(job.memory);
  return 'sizes' in job
    ? { hashed: hashChunks(bytes, job.sizes) }
    : { damaged: await decodeChunks(bytes, job.chunks) };
});
