import { createHash } from 'node:crypto';
import { walkTree } from './walk-tree.js';

/** Changes when anything in a tree is added, removed or written to. It reads no file, so it is blind to a failing disk. */
export async function fingerprintTree(directory: string, signal?: AbortSignal): Promise<string> {
  const hash = createHash('sha256');
  for await (const { entry } of walkTree(directory, signal)) hash.update(JSON.stringify(entry));
  return hash.digest('base64url');
}
