import { randomBytes } from 'node:crypto';
import { TorporError } from '#errors';
import type { TreeEntry } from '#file-trees';
import { snapshotPrefix as prefixOf } from '#protocol';
import { tooNew } from './failures.js';
import { cipher } from './gcm.js';
import type { SnapshotOrigin } from './origin.js';

export const formatVersion = 1;

export type Encoding = { codec: string; cipher: string; keyId: string };

export type Pack = Encoding & { key: string; size: number };

/** `hash` and `size` are of the plain bytes; `offset` and `length` say where the encoded ones lie. */
export type Chunk = { hash: string; size: number; pack: Pack; offset: number; length: number };

export type Hole = [offset: number, length: number];

export type StoredEntry = TreeEntry & { holes?: Hole[] };

/** The chunks, end to end, are the bytes of the files, end to end and without their holes. */
export type StoredTree = { entries: StoredEntry[]; chunks: Chunk[] };

export type Manifest = {
  id: string;
  origin: SnapshotOrigin;
  treeNames: string[];
  trees: Map<string, StoredTree>;
  packs: Pack[];
};

const idSource = '\\w[\\w.:@-]{0,199}';
const idPattern = new RegExp(`^${idSource}$`);

export const packKeyPattern = new RegExp(`^snapshots/${idSource}/[0-9a-f]{16}$`);

export function snapshotPrefix(id: string): string {
  if (idPattern.test(id)) return prefixOf(id);
  throw new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'INVALID_SNAPSHOT_ID',
    message: `${JSON.stringify(id.slice(0, 200))} is not a snapshot id: use up to 200 letters, digits and "_.:@-".`,
  });
}

/** The runs of an entry's bytes that its tree's chunks hold. */
export function* runsOf(entry: StoredEntry): Generator<{ start: number; end: number }> {
  if (entry.type !== 'file') return;
  let start = 0;
  for (const [end, holeLength] of [...(entry.holes ?? []), [entry.size, 0] as const]) {
    if (start < end) yield { start, end };
    start = end + holeLength;
  }
}

/** The size of the files of these trees, less their holes. */
export const unpackedBytes = ({ trees, treeNames }: Manifest, names = treeNames): number =>
  names.flatMap((name) => trees.get(name)?.chunks ?? []).reduce((sum, { size }) => sum + size, 0);

export const manifestKey = (id: string): string => `${snapshotPrefix(id)}manifest`;

/** Random, so that no two attempts at one snapshot write to the same key. */
export const newPackKey = (id: string): string => snapshotPrefix(id) + randomBytes(8).toString('hex');

export function checkEncoding(key: string, actual: Encoding, codec: string): void {
  if (actual.codec !== codec) throw tooNew(key, `the codec ${JSON.stringify(actual.codec)}`);
  if (actual.cipher !== cipher && actual.cipher !== 'none')
    throw tooNew(key, `the cipher ${JSON.stringify(actual.cipher)}`);
}
