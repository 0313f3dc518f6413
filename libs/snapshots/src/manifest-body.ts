import { z } from 'zod';
import { isTreePath, pacer } from '#file-trees';
import { type Hole, type Manifest, packKeyPattern, type StoredTree } from './manifest.js';
import { originSchema } from './origin.js';

const count = z.int().nonnegative();
const id = count.max(2 ** 32 - 1);
const path = z.string().refine(isTreePath);
const attributes = { mode: count.max(0o7777), uid: id, gid: id, mtime: z.int() };
const chunkBytes = count.min(1).max(16 * 1024 * 1024);

function holesFit({ size, holes = [] }: { size: number; holes?: Hole[] }): boolean {
  let end = 0;
  for (const [offset, length] of holes) {
    if (offset < end) return false;
    end = offset + length;
  }
  return end <= size;
}

const lineSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('origin'), origin: originSchema }),
  z.object({
    type: z.literal('pack'),
    key: z.string().regex(packKeyPattern),
    size: count,
    codec: z.string(),
    cipher: z.string(),
    keyId: z.string(),
  }),
  z.object({ type: z.literal('tree'), name: path }),
  z.object({ type: z.literal('directory'), path: path.or(z.literal('')), ...attributes }),
  z
    .object({
      type: z.literal('file'),
      path,
      size: count,
      holes: z.array(z.tuple([count, count])).optional(),
      ...attributes,
    })
    .refine(holesFit),
  z.object({
    type: z.literal('symlink'),
    path,
    target: z.string().regex(/^[^\0\u0100-\uffff]+$/),
    ...attributes,
  }),
  z.object({ type: z.literal('fifo'), path, ...attributes }),
  z.object({ type: z.literal('hardlink'), path, target: path }),
  z.object({
    type: z.literal('chunk'),
    hash: z.string().regex(/^[\w-]{43}$/),
    size: chunkBytes,
    pack: count,
    offset: count,
    length: chunkBytes,
  }),
]);

type Line = z.infer<typeof lineSchema>;

function* linesOf({ origin, packs, trees }: Manifest): Generator<Line> {
  const packNumbers = new Map(packs.map(({ key }, number) => [key, number]));
  yield { type: 'origin', origin };
  for (const pack of packs) yield { type: 'pack', ...pack };
  for (const [name, { entries, chunks }] of trees) {
    yield { type: 'tree', name };
    yield* entries;
    for (const chunk of chunks)
      yield { type: 'chunk', ...chunk, pack: packNumbers.get(chunk.pack.key) ?? -1 };
  }
}

/** One JSON object to a line, so that no step of writing or parsing is long. */
export async function* formatBody(manifest: Manifest): AsyncGenerator<string> {
  const pace = pacer();
  let text = '';
  for (const line of linesOf(manifest)) {
    text += `${JSON.stringify(line)}\n`;
    if (text.length < 64 * 1024) continue;
    yield text;
    text = '';
    await pace();
  }
  yield text;
}

export async function parseBody(snapshotId: string, body: Buffer): Promise<Manifest> {
  const pace = pacer();
  let manifest: Manifest | undefined;
  let tree: StoredTree | undefined;
  for (let start = 0; start < body.length; ) {
    await pace();
    const end = body.indexOf('\n', start);
    if (end < 0) throw new Error('its last line is cut short');
    const line = lineSchema.parse(JSON.parse(body.toString('utf8', start, end)));
    start = end + 1;
    if (line.type === 'origin' && !manifest) {
      manifest = { id: snapshotId, origin: line.origin, treeNames: [], trees: new Map(), packs: [] };
    } else if (line.type === 'origin' || !manifest) {
      throw new Error('its origin is not its first line');
    } else if (line.type === 'pack') {
      const { type: _, ...pack } = line;
      manifest.packs.push(pack);
    } else if (line.type === 'tree') {
      if (manifest.trees.has(line.name)) throw new Error('it has a tree twice');
      tree = { entries: [], chunks: [] };
      manifest.trees.set(line.name, tree);
      manifest.treeNames.push(line.name);
    } else if (!tree) {
      throw new Error('a line belongs to no tree');
    } else if (line.type === 'chunk') {
      const { hash, size, offset, length } = line;
      const pack = manifest.packs[line.pack];
      if (!pack || offset + length > pack.size) throw new Error(`the chunk ${hash} lies in no pack`);
      tree.chunks.push({ hash, size, pack, offset, length });
    } else {
      tree.entries.push(line);
    }
  }
  if (!manifest) throw new Error('it is empty');
  return manifest;
}
