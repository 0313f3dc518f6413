import { buildTree, type Part } from './build-tree.js';
import { readExtents } from './file-content.js';
import { walkTree } from './walk-tree.js';

/** `destination` is absent or empty. The copy is not synced. */
export async function copyTree(source: string, destination: string, signal?: AbortSignal): Promise<void> {
  async function* parts(): AsyncGenerator<Part> {
    for await (const visit of walkTree(source, signal)) {
      yield { entry: visit.entry, extents: readExtents(visit, signal) };
    }
  }
  await buildTree(destination, parts(), signal);
}
