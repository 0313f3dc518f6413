import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { closeSync, ftruncateSync, linkSync, mkdirSync, openSync, symlinkSync, unlinkSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { promisify } from 'node:util';
import { isSystemError, TorporError } from '#errors';
import { setAttributes } from './attributes.js';
import { writeExtent } from './file-content.js';
import { Handle } from './handle.js';
import { pacer } from './pacer.js';
import { TreeCursor } from './tree-cursor.js';
import { bytesOf, type Extent, invalidEntry, type TreeEntry } from './tree-entry.js';

export type Part = { entry: TreeEntry; extents: AsyncIterable<Extent> };

type DirectoryEntry = Extract<TreeEntry, { type: 'directory' }>;

/**
 * Makes a tree from its entries in the order of `walkTree`. `root` is made if absent, and is otherwise an
 * empty directory, which stays the same inode. No entry can reach outside it. A failure leaves part of the tree.
 */
export async function buildTree(
  root: string,
  parts: AsyncIterable<Part>,
  signal?: AbortSignal,
): Promise<void> {
  const pace = pacer(signal);
  const top = await openEmpty(resolve(root));
  const cursor = new TreeCursor(top);
  const linkCursor = new TreeCursor(top);
  const directories: DirectoryEntry[] = [];

  async function add({ entry, extents }: Part): Promise<void> {
    if (entry.type === 'directory') {
      if (entry.path !== '') mkdirSync(cursor.locate(entry.path), 0o700);
      directories.push(entry);
      return;
    }
    const location = cursor.locate(entry.path);
    if (entry.type === 'hardlink') return linkSync(linkCursor.locate(entry.target), location);
    if (entry.type === 'symlink') symlinkSync(bytesOf(entry.target), location);
    else if (entry.type === 'fifo') await makeFifo(root, location);
    else await makeFile(location, entry.size, extents, pace);
    setAttributes(location, entry.type, entry);
  }

  try {
    for await (const part of parts) {
      await pace();
      await add(part).catch((error) => {
        const isMisplaced = isSystemError(error, 'EEXIST', 'ENOENT', 'ENOTDIR', 'ELOOP');
        throw isMisplaced ? invalidEntry(part.entry.path, error) : error;
      });
    }
    // Last and deepest first: adding to a directory changes its time, and its mode may forbid it.
    for (const entry of directories.reverse()) {
      await pace();
      setAttributes(entry.path === '' ? resolve(root) : cursor.locate(entry.path), entry.type, entry);
    }
  } finally {
    for (const opened of [cursor, linkCursor, top]) opened.close();
  }
}

async function openEmpty(root: string): Promise<Handle> {
  await mkdir(dirname(root), { recursive: true });
  await mkdir(root, { recursive: true, mode: 0o700 });
  const handle = Handle.directory(root);
  try {
    if ((await handle.names()).length === 0) return handle;
    throw new TorporError({
      code: 'FAILED_PRECONDITION',
      reason: 'DIRECTORY_NOT_EMPTY',
      message: `Cannot put files into ${root}: it is not empty. Remove it first.`,
    });
  } catch (error) {
    handle.close();
    throw error;
  }
}

async function makeFile(
  location: Buffer,
  size: number,
  extents: AsyncIterable<Extent>,
  pace: () => Promise<void>,
): Promise<void> {
  const file = openSync(location, 'wx', 0o600);
  try {
    let end = 0;
    for await (const extent of extents) {
      await writeExtent(file, extent);
      await pace();
      end = extent.offset + extent.data.length;
    }
    if (end !== size) ftruncateSync(file, size);
  } finally {
    closeSync(file);
  }
}

/** Node cannot make one, and cannot pass a program a name that is not UTF-8. */
async function makeFifo(root: string, location: Buffer): Promise<void> {
  const temporary = resolve(root, randomUUID());
  await promisify(execFile)('mkfifo', ['-m', '600', temporary], { timeout: 30_000 });
  try {
    linkSync(temporary, location);
  } finally {
    unlinkSync(temporary);
  }
}
