import { isUtf8 } from 'node:buffer';
import { TorporError } from '#errors';
import { type ByteString, bytesOf, quotePath, readBlocks, walkTree } from '#file-trees';
import type { LayerEntry } from './write-layer.js';

export const appDirectory = 'app';

const unfitName = (name: ByteString, problem: string): TorporError =>
  new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'INVALID_FILE_NAME',
    message: `Cannot put ${quotePath(name)} into an image: ${problem}. Rename it.`,
  });

function textOf(name: ByteString): string {
  if (!isUtf8(bytesOf(name))) throw unfitName(name, 'the name is not UTF-8');
  return bytesOf(name).toString();
}

const nameInImage = (path: ByteString): string => `${appDirectory}/${textOf(path)}`;

/** Times, owners and the umask are left out, so that every checkout of a folder gives the same layer. */
export async function* appEntries(directory: string): AsyncGenerator<LayerEntry> {
  for await (const visit of walkTree(directory)) {
    const { entry } = visit;
    const name = nameInImage(entry.path);
    if (name.includes('/.wh.'))
      throw unfitName(entry.path, 'there, a name that starts with ".wh." marks a deletion');
    if (entry.type === 'directory') {
      yield { header: { name, type: 'directory', mode: 0o755 } };
    } else if (entry.type === 'file') {
      const mode = entry.mode & 0o100 ? 0o755 : 0o644;
      yield { header: { name, type: 'file', mode, size: entry.size }, content: readBlocks(visit) };
    } else if (entry.type === 'symlink') {
      yield { header: { name, type: 'symlink', mode: 0o777, linkname: textOf(entry.target) } };
    } else if (entry.type === 'hardlink') {
      yield { header: { name, type: 'link', linkname: nameInImage(entry.target) } };
    } else {
      // Kept as an empty file, because a sandbox cannot open a FIFO of its image.
      yield { header: { name, type: 'file', mode: 0o644 } };
    }
  }
}
