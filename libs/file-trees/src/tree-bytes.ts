import { closeSync, fstatSync } from 'node:fs';
import { walkTree } from './walk-tree.js';

const blockBytes = 512;

/** What a tree's files take on the disk: holes count for nothing, and hard links once. */
export async function treeBytes(root: string, signal?: AbortSignal): Promise<number> {
  let bytes = 0;
  for await (const { entry, open } of walkTree(root, signal)) {
    if (entry.type !== 'file') continue;
    const file = open();
    try {
      bytes += fstatSync(file).blocks * blockBytes;
    } finally {
      closeSync(file);
    }
  }
  return bytes;
}
