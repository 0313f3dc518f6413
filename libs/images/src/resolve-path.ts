import { lstatSync, readlinkSync, type Stats } from 'node:fs';
import { join, posix } from 'node:path';
import { isSystemError } from '#errors';

const maxLinks = 40;

/** Hears of what the path needs besides its result and that one's parents. */
type Observer = { onLink(path: string, target: string): void; onLeave(directory: string): void };

export function statsAt(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (isSystemError(error, 'ENOTDIR')) return undefined;
    throw error;
  }
}

/**
 * Follows `path` as if `root` were "/". The result is absolute in that sense, has no link and no ".." in it,
 * and need not exist.
 */
export function resolveInRoot(root: string, path: string, observer?: Observer): string {
  const pending = path.split('/');
  let resolved = '/';
  let links = 0;
  for (let name = pending.shift(); name !== undefined; name = pending.shift()) {
    if (name === '..') observer?.onLeave(resolved);
    const next = posix.join(resolved, name);
    if (next === resolved || !statsAt(join(root, next))?.isSymbolicLink()) {
      resolved = next;
      continue;
    }
    if (++links > maxLinks) throw new Error(`the links in ${JSON.stringify(path)} form a loop`);
    const target = readlinkSync(join(root, next));
    observer?.onLink(next, target);
    pending.unshift(...target.split('/'));
    if (target.startsWith('/')) resolved = '/';
  }
  return resolved;
}
