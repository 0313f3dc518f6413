import { TorporError } from '#errors';
import { readExtents, walkTree } from '#file-trees';
import { hashOf, type PlainChunk } from './chunk-codec.js';
import { cutChunks } from './chunker.js';
import type { Hole, StoredEntry } from './manifest.js';
import { mapAhead } from './map-ahead.js';

/** A manifest is held in memory, so its size has a bound. The costs are rough sizes of its lines. */
const maxListingBytes = 256 * 1024 * 1024;
/** Holes count too, since they are found by reading them. */
const maxFileBytes = 200 * 1024 ** 3;
const lineCost = 100;
const holeCost = 50;

/** Reads the trees of one snapshot. */
export class Capture {
  readonly trees = new Map<string, { entries: StoredEntry[]; hashes: string[] }>();
  private listingBytes = 0;
  private fileBytes = 0;

  constructor(private readonly signal?: AbortSignal) {}

  async *chunks(name: string, directory: string): AsyncGenerator<PlainChunk> {
    const entries: StoredEntry[] = [];
    const hashes: string[] = [];
    this.trees.set(name, { entries, hashes });
    const pieces = cutChunks(this.content(directory, entries));
    for await (const chunk of mapAhead(pieces, 16, async (data) => ({ hash: await hashOf(data), data }))) {
      this.charge(lineCost);
      hashes.push(chunk.hash);
      yield chunk;
    }
  }

  private async *content(directory: string, entries: StoredEntry[]): AsyncGenerator<Buffer> {
    for await (const visit of walkTree(directory, this.signal)) {
      const { entry } = visit;
      if (entry.type === 'file') this.fileBytes += entry.size;
      this.charge(lineCost + entry.path.length + ('target' in entry ? entry.target.length : 0));
      const holes: Hole[] = [];
      let end = 0;
      for await (const { offset, data } of readExtents(visit, this.signal)) {
        if (offset > end) {
          this.charge(holeCost);
          holes.push([end, offset - end]);
        }
        end = offset + data.length;
        yield data;
      }
      if (entry.type === 'file' && entry.size > end) holes.push([end, entry.size - end]);
      entries.push(holes.length > 0 ? { ...entry, holes } : entry);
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
