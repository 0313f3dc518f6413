import { rename } from 'node:fs/promises';
import { isSystemError } from '#errors';
import { buildTree, type Part } from './build-tree.js';
import { readExtents } from './file-content.js';
import type { Extent } from './tree-entry.js';
import { type Visit, walkTree } from './walk-tree.js';

/** `destination` is absent or empty. The copy is not synced. `reserve` comes before each write, and may throw. */
export async function copyTree(
  source: string,
  destination: string,
  signal?: AbortSignal,
  reserve?: (bytes: number) => Promise<void>,
): Promise<void> {
  async function* extentsOf(visit: Visit): AsyncGenerator<Extent> {
    for await (const extent of readExtents(visit, signal)) {
      await reserve?.(extent.data.length);
      yield extent;
    }
  }
  async function* parts(): AsyncGenerator<Part> {
    for await (const visit of walkTree(source, signal))
      yield { entry: visit.entry, extents: extentsOf(visit) };
  }
  await buildTree(destination, parts(), signal);
}

/** For a source that is needed no more. It is copied only if it cannot be moved: without root, one that may not be written. */
export const moveOrCopyTree: typeof copyTree = (source, destination, signal, reserve) =>
  rename(source, destination).catch((error: unknown) => {
    if (!isSystemError(error, 'EACCES')) throw error;
    return copyTree(source, destination, signal, reserve);
  });
