import { execFile } from 'node:child_process';
import { closeSync, fsync, openSync } from 'node:fs';
import { open } from 'node:fs/promises';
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
    for await (const visit of walkTree(directory)) {
      if (visit.entry.type === 'file' || visit.entry.type === 'directory') files.push(visit.open());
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

/** Makes the names in a directory durable: what was made, renamed or removed there. */
export async function syncDirectory(directory: string): Promise<void> {
  const handle = await open(directory);
  await handle.sync().finally(() => handle.close());
}
