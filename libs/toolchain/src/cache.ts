import { chmod, mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { isSystemError, messageOf, TorporError } from '#errors';

/**
 * Fills a directory beside `entry` and renames it into place, so an entry is whole or absent.
 * Processes that race need no lock: the first rename wins, and the others drop their copies.
 */
export async function fillCacheEntry(entry: string, fill: (staging: string) => Promise<void>): Promise<void> {
  await mkdir(dirname(entry), { recursive: true }).catch((cause: unknown) => {
    const message = `Cannot use ${dirname(entry)} for the cache (${messageOf(cause)}). Name another directory with TORPOR_CACHE.`;
    throw new TorporError({ code: 'FAILED_PRECONDITION', reason: 'CACHE_UNUSABLE', message, cause });
  });
  const staging = await mkdtemp(`${entry}.partial-`);
  try {
    await fill(staging);
    await chmod(staging, 0o755);
    await rename(staging, entry).catch((error) => {
      if (!isSystemError(error, 'ENOTEMPTY', 'EEXIST')) throw error;
    });
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}
