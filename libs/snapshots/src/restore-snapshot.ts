import { hasReason, TorporError } from '#errors';
import { buildTree, type Extent, type Part } from '#file-trees';
import type { ObjectStore } from '#object-store';
import type { Batch } from './batch.js';
import type { Keyring } from './cipher.js';
import { damaged } from './failures.js';
import { type Manifest, manifestKey, runsOf, type StoredEntry } from './manifest.js';
import { readChunks } from './pack-reader.js';

/**
 * Restores the trees named in `targets`, each into an absent or empty directory. Nothing is synced, and a
 * failure leaves part of the files for the caller to remove.
 */
export async function restoreSnapshot(
  store: ObjectStore,
  manifest: Manifest,
  keys: Keyring,
  targets: Record<string, string>,
  signal?: AbortSignal,
): Promise<void> {
  const wanted = Object.entries(targets).map(([name, directory]) => {
    const tree = manifest.trees.get(name);
    if (!tree) throw noSuchTree(manifest, name);
    return { name, directory, ...tree };
  });
  for (const { name, directory, entries, chunks } of wanted) {
    const unsound = (cause?: unknown): TorporError =>
      damaged(`manifest "${manifestKey(manifest.id)}"`, `does not describe a sound tree "${name}"`, cause);
    const parts = partsOf(entries, readChunks(store, chunks, keys, signal), unsound);
    await buildTree(directory, parts, signal).catch((error) => {
      throw hasReason(error, 'INVALID_TREE_ENTRY') ? unsound(error) : error;
    });
  }
}

/** Deals the bytes of the chunks out to the files. */
async function* partsOf(
  entries: StoredEntry[],
  batches: AsyncGenerator<Batch>,
  unsound: () => TorporError,
): AsyncGenerator<Part> {
  let rest: Buffer = Buffer.alloc(0);

  async function* extentsOf(entry: StoredEntry): AsyncGenerator<Extent> {
    for (const { start, end } of runsOf(entry)) {
      for (let offset = start; offset < end; ) {
        if (rest.length === 0) {
          const next = await batches.next();
          if (next.done) throw unsound();
          rest = next.value.data;
        }
        const data = rest.subarray(0, Math.min(rest.length, end - offset));
        rest = rest.subarray(data.length);
        yield { offset, data };
        offset += data.length;
      }
    }
  }

  try {
    for (const entry of entries) yield { entry, extents: extentsOf(entry) };
    if (rest.length > 0 || !(await batches.next()).done) throw unsound();
  } finally {
    await batches.return(undefined);
  }
}

const noSuchTree = ({ id, treeNames }: Manifest, name: string): TorporError =>
  new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'TREE_NOT_FOUND',
    message: `The snapshot "${id}" has no tree "${name}". It has: ${treeNames.join(', ') || 'none'}.`,
  });
