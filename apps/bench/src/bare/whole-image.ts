import { createCipheriv, createDecipheriv, createHash, randomBytes } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { open, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { compress, decompress } from '@mongodb-js/zstd';
import type { ObjectStore } from '#object-store';
import { mapAhead } from '#snapshots';

// The plain way to keep a checkpoint in a store, with Torpor's codec, cipher and hash: an object for each file,
// in frames, so that downloading, decoding and writing overlap and use every core.

const cipher = 'aes-256-gcm';
const frameBytes = 1024 * 1024;
const framesAtOnce = 8;

type Frame = { length: number; nonce: Buffer; tag: Buffer; hash: string };

/** The frames of each file. It stays in memory, so no download waits for it. */
export type WholeImage = { secret: Buffer; files: Map<string, Frame[]> };

const hashOf = (data: Buffer): string => createHash('sha256').update(data).digest('hex');

export async function uploadWhole(store: ObjectStore, directory: string): Promise<WholeImage> {
  const image: WholeImage = { secret: randomBytes(32), files: new Map() };
  async function* sealed(name: string, frames: Frame[]): AsyncGenerator<Buffer> {
    const blocks = createReadStream(join(directory, name), { highWaterMark: frameBytes });
    const packing = async (block: Buffer): Promise<[Buffer, string]> => [
      await compress(block),
      hashOf(block),
    ];
    for await (const [packed, hash] of mapAhead(blocks, framesAtOnce, packing)) {
      const nonce = randomBytes(12);
      const stream = createCipheriv(cipher, image.secret, nonce);
      yield stream.update(packed);
      stream.final();
      frames.push({ length: packed.length, nonce, tag: stream.getAuthTag(), hash });
    }
  }
  for (const name of await readdir(directory)) {
    const frames: Frame[] = [];
    await store.put(name, sealed(name, frames));
    image.files.set(name, frames);
  }
  return image;
}

/** Downloads, decrypts, decompresses and verifies it into a directory. */
export async function downloadWhole(
  store: ObjectStore,
  { secret, files }: WholeImage,
  directory: string,
): Promise<void> {
  async function download([name, frames]: [string, Frame[]]): Promise<void> {
    const file = await open(join(directory, name), 'wx');
    const write = async ([number, packed]: [number, Buffer]): Promise<void> => {
      const block = await decompress(packed);
      if (hashOf(block) !== frames[number]?.hash) throw new Error(`The image's ${name} is damaged.`);
      await file.write(block, 0, block.length, number * frameBytes);
    };
    try {
      for await (const _ of mapAhead(decrypted(await store.get(name), frames, secret), framesAtOnce, write));
    } finally {
      await file.close();
    }
  }
  await Promise.all([...files].map(download));
}

async function* decrypted(
  object: AsyncIterable<Buffer>,
  frames: Frame[],
  secret: Buffer,
): AsyncGenerator<[number, Buffer]> {
  const pieces = object[Symbol.asyncIterator]();
  let rest: Buffer = Buffer.alloc(0);
  for (const [number, { length, nonce, tag }] of frames.entries()) {
    const stream = createDecipheriv(cipher, secret, nonce).setAuthTag(tag);
    const plain: Buffer[] = [];
    for (let missing = length; missing > 0; ) {
      if (rest.length === 0) rest = (await pieces.next()).value;
      const taken = rest.subarray(0, missing);
      plain.push(stream.update(taken));
      rest = rest.subarray(taken.length);
      missing -= taken.length;
    }
    stream.final();
    yield [number, Buffer.concat(plain)];
  }
}
