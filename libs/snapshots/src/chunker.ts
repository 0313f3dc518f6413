import { pageBytes } from '#file-trees';

const minChunkBytes = 16 * 1024;
const meanGapBytes = 64 * 1024;
const maxChunkBytes = 256 * 1024;
const { imul } = Math;

/** A quick hash that only picks where to cut. Changing it breaks no snapshot, but ends sharing with older ones. */
function fingerprint(view: DataView, start: number, end: number): number {
  let hash = end - start;
  let at = start;
  for (; at + 4 <= end; at += 4)
    hash = imul((hash << 13) | (hash >>> 19), 0x9e3779b1) + view.getInt32(at, true);
  for (; at < end; at++) hash = imul(hash, 0x9e3779b1) + view.getUint8(at);
  hash = imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return (hash ^ (hash >>> 16)) >>> 0;
}

/**
 * Cuts after the pages whose own content says so. The cuts therefore follow memory pages that a new
 * checkpoint has shifted, and files that others were added around. Each run must start on a page of its file.
 */
export async function* cutChunks(runs: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const pieces: Buffer[] = [];
  let size = 0;
  for await (const run of runs) {
    const view = new DataView(run.buffer, run.byteOffset, run.length);
    let taken = 0;
    for (let start = 0; start < run.length; start += pageBytes) {
      const end = Math.min(start + pageBytes, run.length);
      size += end - start;
      if (size < minChunkBytes) continue;
      // The short last page of a file has a smaller chance, so that small files too make chunks of the usual size.
      const isCut = fingerprint(view, start, end) < (2 ** 32 / meanGapBytes) * (end - start);
      if (!isCut && size + pageBytes <= maxChunkBytes) continue;
      const last = run.subarray(taken, end);
      yield pieces.length === 0 ? last : Buffer.concat([...pieces.splice(0), last]);
      taken = end;
      size = 0;
    }
    // A short remainder is copied, or it would keep its whole block in memory.
    const rest = run.subarray(taken);
    if (rest.length > 0) pieces.push(rest.length < minChunkBytes ? Buffer.from(rest) : rest);
  }
  if (size > 0) yield Buffer.concat(pieces);
}
