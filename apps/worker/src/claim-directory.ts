import { join } from 'node:path';
import { TorporError } from '#errors';
import { lockFile } from '#file-trees';
import type { WorkerConfig } from './worker-config.js';

/** A second process would take the first one's sandboxes for leftovers, or share their pipes. */
export function claimDirectory(config: WorkerConfig): WorkerConfig {
  const taken = lockFile(join(config.directory, 'lock'));
  if (!taken) return config;
  throw new TorporError({
    code: 'ALREADY_EXISTS',
    reason: 'ALREADY_RUNNING',
    message: `A worker is already running on ${config.directory} (pid ${taken.holder}). Stop it, or set TORPOR_WORKER_DIRECTORY to another directory.`,
  });
}
