import { execFileSync } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Returns a maker of empty directories, which are removed after the tests of the calling file. */
export function scratchDirectories(): () => string {
  const made: string[] = [];
  afterAll(() => {
    if (made.length === 0) return;
    execFileSync('chmod', ['-R', 'u+rwX', ...made]);
    execFileSync('rm', ['-rf', ...made]);
  });
  return () => {
    const directory = mkdtempSync(join(tmpdir(), 'torpor-test-'));
    made.push(directory);
    return directory;
  };
}
