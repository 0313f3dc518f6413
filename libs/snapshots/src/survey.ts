import { closeSync } from 'node:fs';
import { TorporError } from '#errors';
import { pageBytes, readInto, walkTree } from '#file-trees';
import { type HashedChunk, sumOf } from './chunk-codec.js';
import { Chunker, type CutSlab } from './chunker.js';
import type { Hole, StoredEntry } from './manifest.js';
import { mapAhead } from './map-ahead.js';

/** A manifest is held in memory, so its size has a bound. The costs are rough sizes of its lines. */
const maxListingBytes = 256 * 1024 * 1024;
/** Holes count too, since they are found by reading them. */
const maxFileBytes = 200 * 1024 ** 3;
const lineCost = 100;
const holeCost = 50;
const slabsAhead = 3;

/** A tree as a manifest lists it, but for where its chunks are stored. */
export type SurveyedTree = { entries: StoredEntry[]; chunks: HashedChunk[] };

/** Lists, cuts and hashes the trees of one snapshot. It needs no key and no store, so it can start early. */
export class Survey {
  private readonly trees = new Map<string, Promise<SurveyedTree>>();
  private listingBytes = 0;
  private fileBytes = 0;

  constructor(private readonly signal?: AbortSignal) {}

  /** A tree is read once, from the directory of the first call. That may be renamed meanwhile. */
  of(name: string, directory: string): Promise<SurveyedTree> {
    const tree = this.trees.get(name) ?? this.read(directory);
    this.trees.set(name, tree);
    return tree;
  }

  private async read(directory: string): Promise<SurveyedTree> {
    const tree: SurveyedTree = { entries: [], chunks: [] };
    const hash = ({ slab, sizes }: CutSlab): Promise<HashedChunk[]> =>
      slab.run('hashChunks', sizes, sumOf(sizes)).finally(() => slab.release());
    for await (const chunks of mapAhead(this.cut(directory, tree.entries), slabsAhead, hash)) {
      this.charge(lineCost * chunks.length);
      tree.chunks.push(...chunks);
    }
    return tree;
  }

  private async *cut(directory: string, entries: StoredEntry[]): AsyncGenerator<CutSlab> {
    const chunker = new Chunker();
    for await (const { entry, open } of walkTree(directory, this.signal)) {
      if (entry.type === 'file') this.fileBytes += entry.size;
      this.charge(lineCost + entry.path.length + ('target' in entry ? entry.target.length : 0));
      const holes: Hole[] = [];
      if (entry.type === 'file' && entry.size > 0) {
        const file = open();
        try {
          for (let offset = 0; offset < entry.size; ) {
            this.signal?.throwIfAborted();
            if (chunker.isFull) yield chunker.nextSlab();
            const room = chunker.room(entry.size - offset);
            await readInto(room, file, offset, entry);
            for (const start of chunker.add(room.length)) this.addZeroPage(holes, offset + start);
            offset += room.length;
          }
        } finally {
          closeSync(file);
        }
      }
      entries.push(holes.length > 0 ? { ...entry, holes } : entry);
    }
    yield chunker.end();
  }

  private addZeroPage(holes: Hole[], offset: number): void {
    const last = holes.at(-1);
    if (last && last[0] + last[1] === offset) {
      last[1] += pageBytes;
    } else {
      this.charge(holeCost);
      holes.push([offset, pageBytes]);
    }
  }

  private charge(bytes: number): void {
    this.listingBytes += bytes;
    if (this.listingBytes <= maxListingBytes && this.fileBytes <= maxFileBytes) return;
    throw new TorporError({
      code: 'RESOURCE_EXHAUSTED',
      reason: 'SNAPSHOT_TOO_LARGE',
      message:
        'A snapshot holds about 2 million files or 200 GiB at most, and this one has more. Remove some.',
    });
  }
}
