import { spawnSync } from 'node:child_process';
import { closeSync, ftruncateSync, openSync, readFileSync, writeSync } from 'node:fs';

const heldByAnother = 75;
const held = new Set<string>();

/** Holds the file until this process ends, however it ends. If another process holds it, gives that one's id. */
export function lockFile(path: string): { holder: string } | undefined {
  if (held.has(path)) return undefined;
  const descriptor = openSync(path, 'a', 0o600);
  // Node has no flock(2). The lock belongs to the open file, so it stays ours after the command ends.
  const { status, error, stderr } = spawnSync('flock', ['--nonblock', '-E', String(heldByAnother), '3'], {
    stdio: ['ignore', 'ignore', 'pipe', descriptor],
  });
  if (status !== 0) {
    closeSync(descriptor);
    if (status === heldByAnother) return { holder: readFileSync(path, 'utf8').trim() };
    throw error ?? new Error(String(stderr).trim());
  }
  held.add(path);
  try {
    ftruncateSync(descriptor);
    writeSync(descriptor, `${process.pid}\n`);
  } catch {
    // The id only adorns a message, so a full disk is no reason to fail.
  }
  return undefined;
}
