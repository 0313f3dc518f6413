import { open, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Bench } from '../cases/case.js';

const block = Buffer.alloc(8 * 1024 * 1024, 1);

/**
 * Uses so much memory and frees it, right before a sample. A virtual machine may hand memory that has been free
 * for a moment back to its host, and the next use of that is up to ten times as slow. Without this, a sample would
 * show which side had last freed something.
 */
export async function warmMemory(bench: Bench, mebibytes: number): Promise<void> {
  const path = join(bench.directory(), 'ballast');
  const file = await open(path, 'wx');
  try {
    await rm(path);
    for (let done = 0; done < mebibytes; done += 8) await file.write(block);
  } finally {
    await file.close();
  }
}
