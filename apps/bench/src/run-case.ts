import { chmodSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { unlessAborted } from '#concurrency';
import { messageOf } from '#errors';
import { removeTree } from '#file-trees';
import type { Case } from './cases/case.js';
import { type Result, resultOf } from './results/row.js';

export const say = (line: string): void => console.error(`${new Date().toISOString().slice(11, 19)} ${line}`);

/** Leaves no process or file of the case behind, also when it fails or is interrupted. */
export async function runCase({ name, run }: Case, quick: boolean, signal: AbortSignal): Promise<Result[]> {
  const root = mkdtempSync(join(tmpdir(), 'torpor-bench-'));
  // Postgres runs as another user.
  chmodSync(root, 0o711);
  const cleanUps: (() => unknown)[] = [() => removeTree(root)];
  try {
    const running = run({
      quick,
      directory: () => mkdtempSync(`${root}/`),
      defer: (cleanUp) => cleanUps.push(cleanUp),
      say: (line) => say(`${name}: ${line}`),
    });
    return (await unlessAborted(running, signal)).map((row) => resultOf(name, row));
  } finally {
    for (let cleanUp = cleanUps.pop(); cleanUp; cleanUp = cleanUps.pop())
      await (async () => cleanUp())().catch((error) => say(`${name}: cleaning up: ${messageOf(error)}`));
  }
}
