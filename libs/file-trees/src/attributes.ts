import { chmodSync, lchownSync, lutimesSync, type PathLike } from 'node:fs';
import { isRoot } from './handle.js';
import type { Attributes } from './tree-entry.js';

/** Only root can give files away; for anyone else they stay the caller's. `type` is what lies at `location`. */
export function setAttributes(location: PathLike, type: string, { mode, uid, gid, mtime }: Attributes): void {
  // The owner comes first, because changing it clears the setuid bit.
  if (isRoot()) lchownSync(location, uid, gid);
  // Half a microsecond survives Node's rounding down, and only as text may a time be negative.
  const seconds = String((mtime + Math.sign(mtime) / 2) / 1e6);
  lutimesSync(location, seconds, seconds);
  if (type !== 'symlink') chmodSync(location, mode);
}
