import { randomUUID } from 'node:crypto';
import { mkdir, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

const scripts = {
  newuidmap: 'echo "$2 $3 $4" > "/proc/$1/uid_map"',
  newgidmap: 'echo deny > "/proc/$1/setgroups" && echo "$2 $3 $4" > "/proc/$1/gid_map"',
};

/**
 * Without root, runsc calls newuidmap and newgidmap, which many machines lack. It maps only the caller's
 * own ids, for which the kernel asks no privilege, so these stand in at the end of the PATH.
 */
export async function writeIdMappers(directory: string): Promise<void> {
  await mkdir(directory, { recursive: true });
  for (const [name, script] of Object.entries(scripts)) {
    const draft = join(directory, randomUUID());
    await writeFile(draft, `#!/bin/sh\n${script}\n`, { mode: 0o700 });
    await rename(draft, join(directory, name));
  }
}
