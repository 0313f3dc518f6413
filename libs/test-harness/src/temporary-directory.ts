import { spawn } from 'node:child_process';
import { chmodSync, mkdtempSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

let root: string | undefined;

/** An `afterAll` here would run before the test file's own, while its servers still use their directories. */
function removeWhenThisProcessEnds(path: string): void {
  const janitor = spawn('sh', ['-c', 'read _; chmod -R u+rwX "$0"; rm -rf "$0"', path], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  janitor.unref();
  (janitor.stdin as Socket).unref();
}

/** A new empty directory, removed when the test process ends. */
export function temporaryDirectory(): string {
  if (!root) {
    root = mkdtempSync(join(tmpdir(), 'torpor-'));
    // Some tests act as another user.
    chmodSync(root, 0o711);
    removeWhenThisProcessEnds(root);
  }
  return mkdtempSync(`${root}/`);
}
