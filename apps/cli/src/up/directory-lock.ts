import { spawnSync } from 'node:child_process';
import { existsSync, ftruncateSync, mkdirSync, openSync, readFileSync, writeSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isSystemError, messageOf, TorporError } from '#errors';

const heldByAnother = 75;

const unusable = (directory: string, flag: string, cause: unknown): TorporError =>
  new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'DATA_DIRECTORY_UNUSABLE',
    message: `Cannot use ${directory} for data (${messageOf(cause)}). Choose another with ${flag}, or run \`torpor doctor\`.`,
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
export function lockDirectory(directory: string, flag: string): void {
  const path = join(directory, 'lock');
  let descriptor: number;
  try {
    makeDirectory(directory);
    descriptor = openSync(path, 'a', 0o600);
  } catch (cause) {
    throw unusable(directory, flag, cause);
  }
  // Node has no flock(2). The lock belongs to the open file, so it stays ours after the command ends.
  const { status, error, stderr } = spawnSync('flock', ['--nonblock', '-E', String(heldByAnother), '3'], {
    stdio: ['ignore', 'ignore', 'pipe', descriptor],
  });
  if (status === heldByAnother) {
    throw new TorporError({
      code: 'ALREADY_EXISTS',
      reason: 'ALREADY_RUNNING',
      message: `Torpor is already running on ${directory} (pid ${readFileSync(path, 'utf8').trim()}). Stop it, or choose another directory with ${flag}.`,
    });
  }
  if (status !== 0) throw unusable(directory, flag, error ?? String(stderr).trim());
  ftruncateSync(descriptor);
  writeSync(descriptor, `${process.pid}\n`);
}
