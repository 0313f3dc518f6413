import { isZeroPage, pageBytes } from '#file-trees';
import { copyBytes } from './copy-bytes.js';
import { Slab } from './slab.js';

const minChunkBytes = 16 * 1024;
const meanGapBytes = 64 * 1024;
const maxChunkBytes = 256 * 1024;
/** So much is cut in about a millisecond, and stays in the CPU's cache meanwhile. */
const stepBytes = 2 * 1024 * 1024;
/** One word in so many bytes is looked at. It is no power of two, so that it meets each field of an array's records. */
const sampleBytes = 44;
const { imul } = Math;

/** A quick hash that only picks where to cut. Changing it breaks no snapshot, but ends sharing with older ones. */
function fingerprint(view: DataView, start: number, end: number): number {
  let hash = end - start;
  for (let at = start; at + 4 <= end; at += sampleBytes)
    hash = (imul((hash << 13) | (hash >>> 19), 0x9e3779b1) + view.getInt32(at, true)) | 0;
  hash = imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return (hash ^ (hash >>> 16)) >>> 0;
}

/** Chunks of these sizes lie end to end at its start. */
export type CutSlab = { slab: Slab; sizes: number[] };

/**
 * Gathers the bytes of files in slabs, less their pages of zeros, and cuts after the pages whose own content says
 * so. The cuts therefore follow memory pages that a new checkpoint has shifted, and files that others were added around.
 */
export class Chunker {
  private slab = Slab.take();
  private sizes: number[] = [];
  private lastCut = 0;
  private filled = 0;

  get isFull(): boolean {
    return this.slab.bytes.length - this.filled < pageBytes;
  }

  /** Where the next bytes of a file go: whole pages, or all that is left of it. */
  room(leftBytes: number): Buffer {
    const free = this.slab.bytes.length - this.filled;
    const length = Math.min(leftBytes, stepBytes, free - (free % pageBytes));
    return this.slab.bytes.subarray(this.filled, this.filled + length);
  }

  /** Takes in what was put into the room. Gives the places in it of the pages of zeros, which it leaves out. */
  add(length: number): number[] {
    const { bytes } = this.slab;
    const view = new DataView(bytes.buffer);
    const [first, limit] = [this.filled, this.filled + length];
    const zeroPages: number[] = [];
    for (let start = first; start < limit; start += pageBytes) {
      const end = Math.min(start + pageBytes, limit);
      if (end - start === pageBytes && isZeroPage(bytes, start)) {
        zeroPages.push(start - first);
        continue;
      }
      const size = this.filled + end - start - this.lastCut;
      // The short last page of a file has a smaller chance, so that small files too make chunks of the usual size.
      const isCut =
        size >= minChunkBytes && fingerprint(view, start, end) < (2 ** 32 / meanGapBytes) * (end - start);
      if (this.filled < start) copyBytes(bytes.subarray(start, end), bytes, this.filled);
      this.filled += end - start;
      if (isCut || size + pageBytes > maxChunkBytes) this.cut();
    }
    return zeroPages;
  }

  /** Gives the chunks so far. What follows the last cut moves to a new slab. */
  nextSlab(): CutSlab {
    const { slab, sizes } = this;
    this.slab = Slab.take();
    this.filled = copyBytes(slab.bytes.subarray(this.lastCut, this.filled), this.slab.bytes, 0);
    this.sizes = [];
    this.lastCut = 0;
    return { slab, sizes };
  }

  end(): CutSlab {
    if (this.filled > this.lastCut) this.cut();
    return { slab: this.slab, sizes: this.sizes };
  }

  private cut(): void {
    this.sizes.push(this.filled - this.lastCut);
    this.lastCut = this.filled;
  }
}
