import { lstatSync, type Stats } from 'node:fs';
import { isSystemError } from '#errors';
import { Handle } from './handle.js';
import { pacer } from './pacer.js';
import { type ByteString, maxPathBytes } from './tree-entry.js';

export type TreeSize = { bytes: number; entries: number };

type Level = { handle: Handle; names: ByteString[] };

/** No tree that can be saved is deeper, and each level keeps a descriptor open. */
const maxDepth = maxPathBytes / 2;

/** A file's holes count, since a copy or a snapshot has to read them. */
export const bytesTakenBy = ({ size, blocks }: Stats): number => Math.max(size, blocks * 512);

/**
 * Measures a tree that may be changing meanwhile, or be absent. It follows no link, counts the bytes of a file
 * once however many names it has, and stops past `maxEntries`. A tree too deep to save has endless entries.
 */
export async function measureTree(root: string, maxEntries: number, signal?: AbortSignal): Promise<TreeSize> {
  const pace = pacer(signal);
  const size = { bytes: 0, entries: 0 };
  const linked = new Set<number>();
  const levels: Level[] = [];

  async function visit(location: Buffer | string): Promise<void> {
    try {
      const stats = lstatSync(location);
      size.entries++;
      if (linked.has(stats.ino)) return;
      size.bytes += bytesTakenBy(stats);
      if (stats.isDirectory()) {
        const level: Level = { handle: Handle.directory(location).grant(0o500), names: [] };
        levels.push(level);
        level.names = await level.handle.names();
      } else if (stats.nlink > 1) {
        linked.add(stats.ino);
      }
    } catch (error) {
      // It was removed, replaced or closed since it was listed.
      if (!isSystemError(error, 'ENOENT', 'ENOTDIR', 'ELOOP', 'EACCES')) throw error;
    }
  }

  try {
    await visit(root);
    for (let level = levels.at(-1); level && size.entries <= maxEntries; level = levels.at(-1)) {
      if (levels.length > maxDepth) return { ...size, entries: Infinity };
      await pace();
      const name = level.names.pop();
      if (name === undefined) levels.pop()?.handle.close();
      else await visit(level.handle.child(name));
    }
    return size;
  } finally {
    for (const { handle } of levels.reverse()) handle.close();
  }
}
