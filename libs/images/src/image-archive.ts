import { readFile, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { isSystemError, messageOf, TorporError } from '#errors';
import { fileDigest } from '#object-store';
import { maxDocumentBytes } from './oci.js';
import { readLayer } from './read-layer.js';
import { type PackedBlob, writeBlob } from './write-layer.js';

/** Finds a file by its path in a folder or tar of images. */
export type ImageArchive = (name: string) => Promise<PackedBlob | undefined>;

const maxEntries = 100_000;

/** No name leads out of the archive. */
const rooted = (name: string): string => join('/', name);

export const unusableArchive = (path: string, problem: string, cause?: unknown): TorporError =>
  new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'UNUSABLE_ARCHIVE',
    message: `Cannot import ${JSON.stringify(path)}: ${problem}. Give an OCI layout, as a folder or tar, or what "docker save" wrote.`,
    cause,
  });

export async function documentIn(file: PackedBlob): Promise<Buffer | undefined> {
  return file.size > maxDocumentBytes ? undefined : readFile(file.path);
}

export async function openArchive(path: string, scratch: string): Promise<ImageArchive> {
  const stats = await stat(path).catch(() => undefined);
  if (stats?.isDirectory()) return (name) => fileAt(join(path, rooted(name)));
  if (!stats?.isFile()) throw unusableArchive(path, 'there is no such file or folder');
  return spreadTar(path, scratch).catch((error) => {
    if (isSystemError(error, 'ENOSPC', 'EDQUOT', 'EACCES')) throw error;
    throw unusableArchive(path, `it is not a whole tar file (${messageOf(error)})`, error);
  });
}

async function fileAt(path: string): Promise<PackedBlob | undefined> {
  const stats = await stat(path).catch(() => undefined);
  return stats?.isFile() ? { digest: await fileDigest(path), size: stats.size, path } : undefined;
}

/** Each file is written under its digest, so that no name in the tar becomes a path. */
async function spreadTar(path: string, scratch: string): Promise<ImageArchive> {
  const files = new Map<string, PackedBlob>();
  // `docker save` writes a layer that two images share once, and links to it.
  const links = new Map<string, string>();
  for await (const entry of readLayer(path)) {
    if (files.size + links.size === maxEntries) throw new Error(`it has more than ${maxEntries} files`);
    const { type, linkname } = entry.header;
    const name = rooted(entry.header.name);
    if (type === 'file') files.set(name, await writeBlob(scratch, entry));
    else if (linkname) links.set(name, type === 'symlink' ? join(dirname(name), linkname) : rooted(linkname));
  }
  return async (name) => files.get(links.get(rooted(name)) ?? rooted(name));
}
