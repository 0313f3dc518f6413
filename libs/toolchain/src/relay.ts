import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { chmod, mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { TorporError } from '#errors';
import { fillCacheEntry } from './cache.js';
import { run, succeeds } from './run.js';
import { howToInstall, readSystem } from './system.js';

const flags = ['-static', '-O2'];

/** Says what keeps this machine from building a static C program, if anything does. */
export async function compilerProblem(): Promise<string | undefined> {
  if (!(await succeeds(run('cc', ['--version'])))) return 'there is no C compiler (cc)';
  const cwd = await mkdtemp(join(tmpdir(), 'torpor-cc-'));
  try {
    await writeFile(join(cwd, 'probe.c'), '#include <stdio.h>\nint main(void) { return puts(""); }\n');
    const links = await succeeds(run('cc', [...flags, 'probe.c'], { cwd }));
    return links ? undefined : 'the C compiler has no static libc';
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
}

async function explain(cause: unknown): Promise<never> {
  const problem = await compilerProblem();
  if (!problem) throw cause;
  const message = `Cannot build the sandbox relay: ${problem}. ${howToInstall(await readSystem(), 'compiler')}.`;
  throw new TorporError({ code: 'FAILED_PRECONDITION', reason: 'COMPILER_MISSING', message, cause });
}

/** Compiles the relay, once for each content of its sources. */
export async function ensureRelay(
  sources: string,
  cache: string,
  onProgress: (message: string) => void,
): Promise<string> {
  const files = (await readdir(sources)).filter((name) => /\.[ch]$/.test(name)).sort();
  const contents = await Promise.all(files.map((name) => readFile(join(sources, name), 'utf8')));
  const digest = createHash('sha256').update(JSON.stringify([flags, files, contents]));
  const entry = join(cache, `relay-${digest.digest('hex').slice(0, 16)}-${process.arch}`);
  if (!existsSync(entry)) {
    onProgress('Compiling the sandbox relay');
    await fillCacheEntry(entry, async (staging) => {
      const output = join(staging, 'relay');
      const units = files.filter((name) => name.endsWith('.c'));
      await run('cc', [...flags, '-o', output, ...units], { cwd: sources }).catch(explain);
      await chmod(output, 0o755);
    });
  }
  return join(entry, 'relay');
}
