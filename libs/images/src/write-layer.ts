import { createHash, randomUUID } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { rename, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { type Header, pack } from 'tar-stream';

export type PackedBlob = { digest: string; size: number; path: string };

export type LayerEntry = {
  header: Partial<Header> & { name: string };
  content?: Buffer | AsyncIterable<Buffer>;
};

export async function writeBlob(
  scratch: string,
  content: Buffer[] | AsyncIterable<Buffer>,
): Promise<PackedBlob> {
  const partial = join(scratch, `partial-${randomUUID()}`);
  const hash = createHash('sha256');
  async function* hashed(): AsyncGenerator<Buffer> {
    for await (const piece of content) {
      hash.update(piece);
      yield piece;
    }
  }
  try {
    await pipeline(hashed, createWriteStream(partial, { highWaterMark: 1024 * 1024 }));
    const hex = hash.digest('hex');
    const path = join(scratch, hex);
    await rename(partial, path);
    return { digest: `sha256:${hex}`, size: (await stat(path)).size, path };
  } finally {
    await rm(partial, { force: true });
  }
}

/** Plain tar: compressing would take longer than all the rest, and tie the digest to zlib's version. */
export async function writeLayer(scratch: string, entries: AsyncIterable<LayerEntry>): Promise<PackedBlob> {
  const archive = pack();
  async function fill(): Promise<void> {
    for await (const { header, content = Buffer.alloc(0) } of entries) {
      const owned = { uid: 0, gid: 0, mtime: new Date(0), ...header };
      await new Promise<void>((resolve, reject) => {
        if (!Buffer.isBuffer(content)) pipeline(content, archive.entry(owned)).then(resolve, reject);
        else
          archive.entry(owned, content, (error) => (error ? reject(error) : resolve())).on('error', reject);
      });
    }
    archive.finalize();
  }
  const filled = fill();
  filled.catch((error) => archive.destroy(error));
  return writeBlob(scratch, archive as AsyncIterable<Buffer>);
}
