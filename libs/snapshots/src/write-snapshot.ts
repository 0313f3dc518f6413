import { hasCode } from '#errors';
import type { ObjectStore } from '#object-store';
import { type Batch, chunksIn } from './batch.js';
import type { HashedChunk } from './chunk-codec.js';
import { type Keyring, keyForObject, type SnapshotKey } from './cipher.js';
import { gatherChunks } from './gather-chunks.js';
import { chunksOfParent, chunksToMove } from './inheritance.js';
import {
  type Chunk,
  type Manifest,
  manifestKey,
  type Pack,
  type StoredTree,
  snapshotPrefix,
  unpackedBytes,
} from './manifest.js';
import { decodeManifest, encodeManifest, fetchManifest, requireManifest } from './manifest-object.js';
import { checkedOrigin, type SnapshotOrigin } from './origin.js';
import { readChunks } from './pack-reader.js';
import { PackWriter } from './pack-writer.js';
import { Survey, type SurveyedTree } from './survey.js';

export type SnapshotRequest = {
  id: string;
  /** A snapshot in the same store to share chunks with. Its objects must not be collected meanwhile. */
  parent?: string;
  /** Its own key, and those of the parent's objects. What lacks its key is not shared. */
  keys: Keyring;
  /** Directories by tree name. Nothing may write to them meanwhile. */
  trees: Record<string, string>;
  /** One that was started on some of the trees. Nothing may have written to those since. */
  survey?: Survey;
  origin: SnapshotOrigin;
  signal?: AbortSignal;
};

export type WrittenSnapshot = {
  /** What its own objects are encrypted under. */
  keyId: string;
  /** Every key that the snapshot needs: its manifest, its own packs, and older ones. */
  objects: string[];
  /** The size of those objects. */
  bytes: number;
  /** The size of those that this snapshot added. */
  writtenBytes: number;
  unpackedBytes: number;
};

/** Safe to repeat, and to run several times at once: the first manifest stays, and every caller is told of it. */
export async function writeSnapshot(store: ObjectStore, request: SnapshotRequest): Promise<WrittenSnapshot> {
  const { id, parent, keys } = request;
  const key = keyForObject(keys, manifestKey(id));
  if (!key) throw new Error(`No key was given for the snapshot "${id}".`);
  const checked = { ...request, key, origin: checkedOrigin(request.origin) };
  const finished = await fetchManifest(store, id);
  if (finished) {
    await store.settle?.(manifestKey(id));
    return summarize(await decodeManifest(id, finished, keys), finished, key);
  }

  const inheriting = chunksOfParent(store, parent, keys);
  // A failure is reported when its turn comes.
  inheriting.catch(() => {});
  const surveyed = await surveyAll(request);
  const inheritable = await inheriting;
  const { manifest, encoded, writer } = await writePacks(store, checked, surveyed, inheritable).catch(
    (error) => {
      // A pack of the parent proved damaged when it was read. The files still have all that it held.
      if (hasCode(error, 'DATA_LOSS')) return writePacks(store, checked, surveyed, new Map());
      throw error;
    },
  );
  await store.put(manifestKey(id), encoded, { ifAbsent: true });
  const winner = await requireManifest(store, id);
  if (winner.equals(encoded)) return summarize(manifest, encoded, key);
  await writer.discard();
  return summarize(await decodeManifest(id, winner, keys), winner, key);
}

type Surveyed = { name: string; directory: string; tree: SurveyedTree };

async function surveyAll({
  trees,
  signal,
  survey = new Survey(signal),
}: SnapshotRequest): Promise<Surveyed[]> {
  const surveyed: Surveyed[] = [];
  for (const [name, directory] of Object.entries(trees))
    surveyed.push({ name, directory, tree: await survey.of(name, directory) });
  return surveyed;
}

async function writePacks(
  store: ObjectStore,
  { id, key, keys, origin, signal }: SnapshotRequest & { key: SnapshotKey },
  surveyed: Surveyed[],
  inheritable: Map<string, Chunk>,
): Promise<{ manifest: Manifest; encoded: Buffer; writer: PackWriter }> {
  const writer = new PackWriter(store, key);

  async function* batchesToWrite(): AsyncGenerator<Batch> {
    const seen = new Set<string>();
    const shared: Chunk[] = [];
    function isNew(hash: string): boolean {
      if (seen.has(hash)) return false;
      seen.add(hash);
      const inherited = inheritable.get(hash);
      if (inherited) shared.push(inherited);
      return !inherited;
    }
    for (const { directory, tree } of surveyed) yield* gatherChunks(directory, tree, isNew, signal);
    yield* readChunks(store, chunksToMove(shared), keys, signal);
  }

  try {
    await writer.write(chunksIn(batchesToWrite()));
    const packs = new Set<Pack>();
    const locate = ({ hash }: HashedChunk): Chunk => {
      const chunk = writer.chunks.get(hash) ?? inheritable.get(hash);
      if (!chunk) throw new Error(`The chunk ${hash} was neither written nor inherited.`);
      packs.add(chunk.pack);
      return chunk;
    };
    const stored = new Map<string, StoredTree>();
    for (const { name, tree } of surveyed) stored.set(name, { ...tree, chunks: tree.chunks.map(locate) });
    const manifest = { id, origin, treeNames: [...stored.keys()], trees: stored, packs: [...packs] };
    const encoded = await encodeManifest(manifest, key);
    signal?.throwIfAborted();
    return { manifest, encoded, writer };
  } catch (error) {
    await writer.discard();
    throw error;
  }
}

function summarize(manifest: Manifest, encoded: Buffer, { keyId }: SnapshotKey): WrittenSnapshot {
  const { id, packs } = manifest;
  const bytesWith = (some: Pack[]): number => some.reduce((sum, { size }) => sum + size, encoded.length);
  return {
    keyId,
    objects: [manifestKey(id), ...packs.map(({ key }) => key)],
    bytes: bytesWith(packs),
    writtenBytes: bytesWith(packs.filter(({ key }) => key.startsWith(snapshotPrefix(id)))),
    unpackedBytes: unpackedBytes(manifest),
  };
}
