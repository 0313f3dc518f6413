import { closeSync } from 'node:fs';
import { type ByteString, readInto, type Visit, walkTree } from '#file-trees';
import { type Batch, batchesOf } from './batch.js';
import type { HashedChunk } from './chunk-codec.js';
import { filesChanged } from './failures.js';
import { runsOf } from './manifest.js';
import { Slab } from './slab.js';
import type { SurveyedTree } from './survey.js';

const batchBytes = 2 * 1024 * 1024;

/** A run of the bytes of a file, which has that path and size. */
type Piece = { path: ByteString; size: number; start: number; end: number };

/** Its pieces, end to end, are its chunks. */
type Plan = { chunks: HashedChunk[]; pieces: Piece[]; bytes: number };

function* piecesIn({ entries }: SurveyedTree): Generator<Piece, undefined> {
  for (const entry of entries) {
    if (entry.type === 'file')
      for (const run of runsOf(entry)) yield { path: entry.path, size: entry.size, ...run };
  }
}

function plansFor(tree: SurveyedTree, isWanted: (hash: string) => boolean): Plan[] {
  const plans: Plan[] = [];
  const pieces = piecesIn(tree);
  let rest = pieces.next().value;
  for (const chunk of tree.chunks) {
    const plan = isWanted(chunk.hash) ? planWithRoom(plans) : undefined;
    plan?.chunks.push(chunk);
    for (let missing = chunk.size; missing > 0 && rest; ) {
      const end = Math.min(rest.end, rest.start + missing);
      if (plan) addPiece(plan, { ...rest, end });
      missing -= end - rest.start;
      rest = end < rest.end ? { ...rest, start: end } : pieces.next().value;
    }
  }
  return plans;
}

function planWithRoom(plans: Plan[]): Plan | undefined {
  if ((plans.at(-1)?.bytes ?? batchBytes) >= batchBytes) plans.push({ chunks: [], pieces: [], bytes: 0 });
  return plans.at(-1);
}

function addPiece(plan: Plan, piece: Piece): void {
  const last = plan.pieces.at(-1);
  if (last?.path === piece.path && last.end === piece.start) last.end = piece.end;
  else plan.pieces.push(piece);
  plan.bytes += piece.end - piece.start;
}

/** The files to read, and the directories on the way to them. */
function pathsOf(plans: Plan[]): Set<ByteString> {
  const paths = new Set<ByteString>();
  for (let { path } of plans.flatMap(({ pieces }) => pieces)) {
    for (; path && !paths.has(path); path = path.slice(0, Math.max(0, path.lastIndexOf('/'))))
      paths.add(path);
  }
  return paths;
}

/** Reads the wanted chunks of a surveyed tree again, and touches no other file. It does not verify them. */
export function gatherChunks(
  directory: string,
  tree: SurveyedTree,
  isWanted: (hash: string) => boolean,
  signal?: AbortSignal,
): AsyncGenerator<Batch> {
  const plans = plansFor(tree, isWanted);
  const paths = pathsOf(plans);
  const walk = walkTree(directory, signal, (path) => paths.has(path));
  let visit: Visit | undefined;

  async function read(piece: Piece, target: Buffer): Promise<void> {
    while (visit?.entry.path !== piece.path) {
      const next = await walk.next();
      if (next.done) throw filesChanged();
      visit = next.value;
    }
    const file = visit.open();
    await readInto(target, file, piece.start, piece).finally(() => closeSync(file));
  }

  async function* slabs(): AsyncGenerator<{ slab: Slab; chunks: HashedChunk[] }> {
    try {
      for (const { chunks, pieces } of plans) {
        signal?.throwIfAborted();
        const slab = Slab.take();
        let place = 0;
        for (const piece of pieces) {
          const length = piece.end - piece.start;
          await read(piece, slab.bytes.subarray(place, place + length));
          place += length;
        }
        yield { slab, chunks };
      }
    } finally {
      await walk.return(undefined);
    }
  }

  return batchesOf(slabs());
}
