import { createReadStream } from 'node:fs';
import { pipeline, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { createGunzip } from 'node:zlib';
import { Decompress } from 'fzstd';
import { extract, type Header } from 'tar-stream';
import { pacer } from '#file-trees';

export type ArchiveEntry = AsyncIterable<Buffer> & { header: Header };

const gzipMagic = '1f8b';
const zstdMagic = '28b52ffd';

/** Four bytes of zstd can stand for 128 KiB, so the size of a step bounds the memory that it takes. */
const zstdStepBytes = 2048;

async function* unzstd(input: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const pace = pacer();
  const output: Buffer[] = [];
  const decoder = new Decompress((data) => output.push(Buffer.from(data)));
  for await (const piece of input) {
    for (let start = 0; start < piece.length; start += zstdStepBytes) {
      decoder.push(piece.subarray(start, start + zstdStepBytes));
      yield* output.splice(0);
      await pace();
    }
  }
  decoder.push(new Uint8Array(0), true);
  yield* output;
}

/** The entries of a tar file, plain, gzip or zstd. Its first bytes tell which, since media types often lie. */
export async function* readLayer(path: string): AsyncGenerator<ArchiveEntry> {
  const magic = (await buffer(createReadStream(path, { end: 3 }))).toString('hex');
  const file = createReadStream(path, { highWaterMark: 1024 * 1024 });
  let tar: Readable = file;
  if (magic.startsWith(gzipMagic)) tar = pipeline(file, createGunzip({ chunkSize: 256 * 1024 }), () => {});
  else if (magic === zstdMagic) tar = Readable.from(unzstd(file), { objectMode: false });
  const archive = extract();
  tar.on('error', (error) => archive.destroy(error)).pipe(archive);
  try {
    for await (const entry of archive) {
      yield entry as ArchiveEntry;
      entry.resume();
    }
  } finally {
    tar.destroy();
    file.destroy();
  }
}
