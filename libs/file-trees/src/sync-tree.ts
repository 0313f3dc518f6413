import { execFile } from 'node:child_process';
import { closeSync, fsync, openSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { promisify } from 'node:util';
import { walkTree } from './walk-tree.js';

/** Past this many, one flush of the whole file system is quicker than one for each file. */
const maxSingleSyncs = 200;

/** Makes a tree durable, with its name in its parent directory. */
export async function syncTree(directory: string): Promise<void> {
  const parent = dirname(resolve(directory));
  const files = [openSync(parent, 'r')];
  try {
    for await (const { entry, open } of walkTree(directory)) {
      if (entry.type === 'file' || entry.type === 'directory') files.push(open());
      if (files.length > maxSingleSyncs) {
        await promisify(execFile)('sync', ['-f', parent], { timeout: 600_000 });
        return;
      }
    }
    for (const file of files) await promisify(fsync)(file);
  } finally {
    for (const file of files) closeSync(file);
  }
}
