import { existsSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isSystemError, messageOf, TorporError } from '#errors';
import { lockFile } from '#file-trees';

const unusable = (directory: string, cause: unknown): TorporError =>
  new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'DATA_DIRECTORY_UNUSABLE',
    message: `Cannot use ${directory} for data (${messageOf(cause)}). Choose another with --data, or run \`torpor doctor\`.`,
    cause,
  });

/** Not `recursive`, with which Node spins for ever below /proc. */
function makeDirectory(directory: string): void {
  if (existsSync(directory)) return;
  makeDirectory(dirname(directory));
  try {
    mkdirSync(directory, { mode: 0o700 });
  } catch (error) {
    if (!isSystemError(error, 'EEXIST')) throw error;
  }
}

/** Creates the directory if need be, and holds it until this process ends, however it ends. */
export function lockDirectory(directory: string): void {
  let taken: { holder: string } | undefined;
  try {
    makeDirectory(directory);
    taken = lockFile(join(directory, 'lock'));
  } catch (cause) {
    throw unusable(directory, cause);
  }
  if (!taken) return;
  throw new TorporError({
    code: 'ALREADY_EXISTS',
    reason: 'ALREADY_RUNNING',
    message: `Torpor is already running on ${directory} (pid ${taken.holder}). Stop it, or choose another directory with --data.`,
  });
}
