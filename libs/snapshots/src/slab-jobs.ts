import { compressChunks, decodeChunks, encryptChunks, hashChunks } from './chunk-codec.js';

const jobs = { hashChunks, compressChunks, encryptChunks, decodeChunks };

export type JobName = keyof typeof jobs;
export type InputOf<Name extends JobName> = Parameters<(typeof jobs)[Name]>[1];
export type OutputOf<Name extends JobName> = Awaited<ReturnType<(typeof jobs)[Name]>>;

export type SlabJob = { memory: SharedArrayBuffer; name: JobName; input: unknown };

export const doJob = async ({ memory, name, input }: SlabJob): Promise<unknown> =>
  jobs[name](Buffer.from(memory), input as never);
