import { closeSync, read, readSync, write, writeSync } from 'node:fs';
import { promisify } from 'node:util';
import { TorporError } from '#errors';
import { smallFileBytes } from './pacer.js';
import { type ByteString, type Extent, quotePath } from './tree-entry.js';
import type { Visit } from './walk-tree.js';

export const pageBytes = 4096;
const blockBytes = 1024 * 1024;
const zeroPage = Buffer.alloc(pageBytes);
const readAsync = promisify(read);
const writeAsync = promisify(write);

export const isZeroPage = (bytes: Buffer, start: number): boolean =>
  bytes[start] === 0 && zeroPage.equals(bytes.subarray(start, start + pageBytes));

/** Fills `target` with the bytes of an open file from `offset` on. */
export async function readInto(
  target: Buffer,
  file: number,
  offset: number,
  { path, size }: { path: ByteString; size: number },
): Promise<void> {
  for (let filled = 0; filled < target.length; ) {
    const request = [file, target, filled, target.length - filled, offset + filled] as const;
    const count = size <= smallFileBytes ? readSync(...request) : (await readAsync(...request)).bytesRead;
    if (count === 0) throw fileShrank(path);
    filled += count;
  }
}

/** The bytes of a file in blocks that start on a page; nothing for other entries. */
export async function* readBlocks({ entry, open }: Visit, signal?: AbortSignal): AsyncGenerator<Buffer> {
  if (entry.type !== 'file' || entry.size === 0) return;
  const file = open();
  try {
    for (let offset = 0; offset < entry.size; offset += blockBytes) {
      signal?.throwIfAborted();
      const block = Buffer.allocUnsafe(Math.min(blockBytes, entry.size - offset));
      await readInto(block, file, offset, entry);
      yield block;
    }
  } finally {
    closeSync(file);
  }
}

/** The same without its pages of zeros. */
export async function* readExtents(visit: Visit, signal?: AbortSignal): AsyncGenerator<Extent> {
  let base = 0;
  for await (const block of readBlocks(visit, signal)) {
    let start = 0;
    for (let page = 0; page < block.length; page += pageBytes) {
      if (!isZeroPage(block, page)) continue;
      if (page > start) yield { offset: base + start, data: block.subarray(start, page) };
      start = page + pageBytes;
    }
    if (start < block.length) yield { offset: base + start, data: block.subarray(start) };
    base += block.length;
  }
}

export async function writeExtent(file: number, { offset, data }: Extent): Promise<void> {
  for (let done = 0; done < data.length; ) {
    const request = [file, data, done, data.length - done, offset + done] as const;
    done +=
      data.length <= smallFileBytes ? writeSync(...request) : (await writeAsync(...request)).bytesWritten;
  }
}

const fileShrank = (path: string): TorporError =>
  new TorporError({
    code: 'ABORTED',
    reason: 'FILE_CHANGED',
    message: `${quotePath(path)} shrank while it was read. Stop what writes to it and try again.`,
  });
