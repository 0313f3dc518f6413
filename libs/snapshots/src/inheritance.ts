import { hasCode } from '#errors';
import type { ObjectStore } from '#object-store';
import { packCodec } from './chunk-codec.js';
import { type Keyring, keyForObject } from './cipher.js';
import { cipher } from './gcm.js';
import { type Chunk, manifestKey, type Pack } from './manifest.js';
import { readManifest } from './manifest-object.js';
import { mapAhead } from './map-ahead.js';
import { fullPackBytes } from './pack-writer.js';

/** How many older packs a snapshot may name beyond those that its size calls for. */
const sparePacks = 8;
const halfPackBytes = fullPackBytes / 2;

function unlessStoreIsDown(error: unknown): undefined {
  if (hasCode(error, 'UNAVAILABLE')) throw error;
}

/**
 * The parent's chunks that are there to share, by hash. An unreadable parent has none, and neither has a
 * plain one: an encrypted snapshot leaves nothing of itself in the clear.
 */
export async function chunksOfParent(
  store: ObjectStore,
  parent: string | undefined,
  keys: Keyring,
): Promise<Map<string, Chunk>> {
  const chunks = new Map<string, Chunk>();
  if (!parent || !keyForObject(keys, manifestKey(parent))) return chunks;
  const manifest = await readManifest(store, parent, keys).catch(unlessStoreIsDown);
  if (!manifest) return chunks;
  const isUsable = async (pack: Pack): Promise<boolean> =>
    pack.codec === packCodec &&
    pack.cipher === cipher &&
    pack.keyId === keyForObject(keys, pack.key)?.keyId &&
    (await store.size(pack.key)) === pack.size;
  const usable = new Set<Pack>();
  for await (const pack of mapAhead(manifest.packs, 8, async (pack) => (await isUsable(pack)) && pack)) {
    if (pack) usable.add(pack);
  }
  for (const tree of manifest.trees.values()) {
    for (const chunk of tree.chunks) if (usable.has(chunk.pack)) chunks.set(chunk.hash, chunk);
  }
  return chunks;
}

/** Of the distinct chunks that a snapshot shares with its parent, those to write again so that their packs can go. */
export function chunksToMove(shared: readonly Chunk[]): Chunk[] {
  const liveBytes = new Map<Pack, number>();
  for (const { pack, length } of shared) liveBytes.set(pack, (liveBytes.get(pack) ?? 0) + length);
  const mostlyLive = [...liveBytes]
    .filter(([pack, live]) => 2 * live >= pack.size)
    .sort(([, left], [, right]) => left - right);
  const allowed =
    sparePacks + Math.floor(mostlyLive.reduce((sum, [, live]) => sum + live, 0) / halfPackBytes);

  const kept = new Set(mostlyLive.map(([pack]) => pack));
  let merged = 0;
  for (const [pack, live] of mostlyLive) {
    // Merging on among packs of like size makes room for many snapshots, not just this one.
    if (kept.size <= allowed && (live > 2 * merged || live >= halfPackBytes)) break;
    kept.delete(pack);
    merged += live;
  }
  return shared.filter(({ pack }) => !kept.has(pack));
}
