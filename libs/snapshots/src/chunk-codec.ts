import { createHash } from 'node:crypto';
import { compress, decompress } from '@mongodb-js/zstd';
import { copyBytes } from './copy-bytes.js';
import { decrypt, encrypt, type Key, placeOf, tagBytes } from './gcm.js';
import { decompressedBound } from './zstd-frame.js';

// Threads load this file, so it imports little.

export const packCodec = 'zstd';

/** Each call to the decoder has a cost of its own, so it gets this many frames. */
const framesAtOnce = 16;

export type HashedChunk = { hash: string; size: number };

export type PlainChunk = { hash: string; data: Buffer };

/** `key` is absent for a plain pack. */
export type EncodedChunk = HashedChunk & { packKey: string; offset: number; length: number; key?: Key };

export const sumOf = (numbers: number[]): number => numbers.reduce((sum, number) => sum + number, 0);

export const plainBytesOf = (chunks: readonly HashedChunk[]): number => sumOf(chunks.map(({ size }) => size));

export const hashOf = (data: Buffer): string => createHash('sha256').update(data).digest('base64url');

export const encodeChunk = (data: Buffer): Promise<Buffer> => compress(data);

/** Of chunks that lie end to end at the start of `bytes`. */
export function hashChunks(bytes: Buffer, sizes: number[]): HashedChunk[] {
  let end = 0;
  return sizes.map((size) => {
    end += size;
    return { hash: hashOf(bytes.subarray(end - size, end)), size };
  });
}

/** What `compressChunks` needs for a chunk: more than the worst case of zstd, and a tag. */
export const roomToEncode = (size: number): number => size + (size >> 6) + 128;

/**
 * Turns the plain chunks at the start of `bytes` into frames, each followed by room for its tag, and gives
 * their lengths with that. Undefined if a chunk does not match its hash.
 */
export async function compressChunks(bytes: Buffer, chunks: HashedChunk[]): Promise<number[] | undefined> {
  const frames: Buffer[] = [];
  let end = 0;
  for (const { hash, size } of chunks) {
    const data = bytes.subarray(end, end + size);
    if (hashOf(data) !== hash) return undefined;
    frames.push(await encodeChunk(data));
    end += size;
  }
  end = 0;
  for (const frame of frames) end += copyBytes(frame, bytes, end) + tagBytes;
  return frames.map(({ length }) => length + tagBytes);
}

/** Encrypts those frames where they lie. `offset` is the place of the first in its pack. */
export function encryptChunks(
  bytes: Buffer,
  { key, packKey, offset, lengths }: { key: Key; packKey: string; offset: number; lengths: number[] },
): void {
  let end = 0;
  for (const length of lengths) {
    const frame = bytes.subarray(end, end + length - tagBytes);
    for (const piece of encrypt(key, ...placeOf(packKey, offset + end), [frame]))
      end += copyBytes(piece, bytes, end);
  }
}

/** What `decodeChunks` needs for a chunk, so that no plain one overwrites a stored one that is yet to be read. */
export const roomToDecode = ({ size, length }: { size: number; length: number }): number =>
  Math.max(size, length);

/**
 * Turns the stored chunks at the end of `bytes` into plain ones at its start, and verifies them. Gives the
 * number of the first that is damaged, if any.
 */
export async function decodeChunks(bytes: Buffer, chunks: EncodedChunk[]): Promise<number | undefined> {
  let read = chunks.reduce((start, { length }) => start - length, bytes.length);
  let written = 0;
  for (let first = 0; first < chunks.length; first += framesAtOnce) {
    const group = chunks.slice(first, first + framesAtOnce).map((chunk): Frame => {
      read += chunk.length;
      return { ...chunk, frame: frameOf(chunk, bytes.subarray(read - chunk.length, read)) };
    });
    const plain = await decodeFrames(group);
    if (!plain) return first + (await firstDamaged(group));
    written += copyBytes(plain, bytes, written);
  }
  return undefined;
}

type Frame = HashedChunk & { frame: Buffer | undefined };

function frameOf({ size, packKey, offset, key }: EncodedChunk, stored: Buffer): Buffer | undefined {
  const frame = key ? decrypt(key, ...placeOf(packKey, offset), stored) : stored;
  // The decoder takes no limit, and four bytes of a frame can stand for 128 KiB.
  return frame && decompressedBound(frame) <= 32 * size + 1024 * 1024 ? frame : undefined;
}

async function decodeFrames(group: Frame[]): Promise<Buffer | undefined> {
  const frames = group.flatMap(({ frame }) => frame ?? []);
  if (frames.length < group.length) return undefined;
  const plain = await decompress(Buffer.concat(frames)).catch(() => undefined);
  const sizes = group.map(({ size }) => size);
  if (plain?.length !== sumOf(sizes)) return undefined;
  return hashChunks(plain, sizes).every(({ hash }, index) => hash === group[index]?.hash) ? plain : undefined;
}

async function firstDamaged(group: Frame[]): Promise<number> {
  for (const [index, frame] of group.entries()) if (!(await decodeFrames([frame]))) return index;
  return 0;
}
