import { subtle } from 'node:crypto';
import { compress, decompress } from '@mongodb-js/zstd';
import { damaged } from './failures.js';
import type { Chunk, Encoding } from './manifest.js';

export const packEncoding: Encoding = { codec: 'zstd', cipher: 'none', keyId: '' };

export type PlainChunk = { hash: string; data: Buffer };

/** Web Crypto, because it hashes off the event loop. */
export const hashOf = async (data: Buffer): Promise<string> =>
  Buffer.from(await subtle.digest('SHA-256', data as Uint8Array<ArrayBuffer>)).toString('base64url');

export const encodeChunk = (data: Buffer): Promise<Buffer> => compress(data);

export async function decodeChunk({ hash, size, pack, offset }: Chunk, encoded: Buffer): Promise<Buffer> {
  const data = await decompress(encoded).catch(() => undefined);
  if (data?.length === size && (await hashOf(data)) === hash) return data;
  throw damaged(`chunk ${hash}, at byte ${offset} of the pack "${pack.key}",`, 'is damaged');
}
