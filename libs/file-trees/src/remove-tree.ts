import { randomUUID } from 'node:crypto';
import { chmodSync, lstatSync, renameSync, rmdirSync, unlinkSync } from 'node:fs';
import { unlink } from 'node:fs/promises';
import { resolve } from 'node:path';
import { isSystemError } from '#errors';
import { Handle } from './handle.js';
import { pacer, smallFileBytes } from './pacer.js';

/** A directory below this depth is moved to the top first, so that no tree is too deep to remove. */
const maxDepth = 64;

/** Removes whatever is at `path`, whatever its modes, and follows no link. Nothing there is no error. */
export async function removeTree(path: string): Promise<void> {
  const pace = pacer();

  async function remove(
    location: Buffer,
    depth: number,
    top?: { handle: Handle; names: string[] },
  ): Promise<void> {
    await pace();
    try {
      const stats = lstatSync(location);
      if (!stats.isDirectory())
        return stats.size > smallFileBytes ? await unlink(location) : unlinkSync(location);
      const handle = Handle.directory(location);
      try {
        if ((stats.mode & 0o700) !== 0o700) chmodSync(handle.path, 0o700);
        if (top && depth > maxDepth) {
          const name = randomUUID();
          renameSync(location, top.handle.child(name));
          top.names.push(name);
          return;
        }
        const names = await handle.names();
        for (const name of names) await remove(handle.child(name), depth + 1, top ?? { handle, names });
      } finally {
        handle.close();
      }
      rmdirSync(location);
    } catch (error) {
      if (!isSystemError(error, 'ENOENT')) throw error;
    }
  }

  await remove(Buffer.from(resolve(path)), 0);
}
