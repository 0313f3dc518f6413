import { subtle } from 'node:crypto';
import { compress, decompress } from '@mongodb-js/zstd';
import { decrypt, placeOf, type SnapshotKey } from './cipher.js';
import { damaged } from './failures.js';
import type { Chunk } from './manifest.js';
import { decompressedBound } from './zstd-frame.js';

export const packCodec = 'zstd';

export type PlainChunk = { hash: string; data: Buffer };

/** Web Crypto, because it hashes off the event loop. */
export const hashOf = async (data: Buffer): Promise<string> =>
  Buffer.from(await subtle.digest('SHA-256', data as Uint8Array<ArrayBuffer>)).toString('base64url');

export const encodeChunk = (data: Buffer): Promise<Buffer> => compress(data);

/** `key` is absent for a plain pack. */
export async function decodeChunk(
  { hash, size, pack, offset }: Chunk,
  stored: Buffer,
  key?: SnapshotKey,
): Promise<Buffer> {
  const encoded = key ? decrypt(key, ...placeOf(pack.key, offset), stored) : stored;
  // The decoder takes no limit, and four bytes of a frame can stand for 128 KiB.
  const isPlausible = encoded && decompressedBound(encoded) <= 32 * size + 1024 * 1024;
  const data = isPlausible ? await decompress(encoded).catch(() => undefined) : undefined;
  if (data?.length === size && (await hashOf(data)) === hash) return data;
  throw damaged(`chunk ${hash}, at byte ${offset} of the pack "${pack.key}",`, 'is damaged');
}
