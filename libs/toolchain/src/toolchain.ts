import { join } from 'node:path';
import { TorporError } from '#errors';
import { fetchDebianBuilds } from './debian-builds.js';
import { cacheDirectory, packageRoot } from './locations.js';
import { fetchRelease, releaseOf } from './makers-releases.js';
import {
  cacheEntry,
  findInCache,
  findProgram,
  type Program,
  type ProgramName,
  programs,
  type ServerProgramName,
} from './programs.js';
import { ensureRelay } from './relay.js';
import { howToInstall, isSupportedDebian, linuxOnly, readSystem, type System } from './system.js';

export type Toolchain = Record<ServerProgramName, Program> & { runsc: string; relay: string };
export type ToolName = keyof Toolchain;

export type ToolchainOptions<Name extends ToolName> = {
  /** Everything, unless given. */
  only?: readonly Name[];
  /** Hears of each download and compilation before it starts. */
  onProgress?: (message: string) => void;
};

const everything: ToolName[] = ['natsServer', 'postgres', 'redisServer', 'runsc', 'relay'];

const unavailable = (message: string): TorporError =>
  new TorporError({ code: 'FAILED_PRECONDITION', reason: 'TOOL_MISSING', message });

export function requireLinux(): void {
  if (process.platform !== 'linux') throw unavailable(linuxOnly);
}

/** The way to a program that Torpor cannot fetch on this system. */
export function howToGet(name: ProgramName, system: System): string {
  if (name === 'postgres') return `${howToInstall(system, name)}, or pass --postgres-url`;
  if (name === 'redisServer') return `${howToInstall(system, name)}, or pass --redis-url`;
  return `Put ${programs[name].file} on the PATH`;
}

async function fetchPrograms(
  names: ProgramName[],
  cache: string,
  onProgress: (message: string) => void,
): Promise<void> {
  const system = await readSystem();
  if (isSupportedDebian(system)) return fetchDebianBuilds(names, system, cache, onProgress);
  for (const name of names) {
    const { title, oldest } = programs[name];
    const release = releaseOf(name);
    if (!release) throw unavailable(`Torpor needs ${title} ${oldest} or newer. ${howToGet(name, system)}.`);
    onProgress(`Fetching ${release.url} into ${cache}`);
    await fetchRelease(name, release, cache);
  }
}

/** Finds the programs that Torpor runs, and fetches or compiles those that the machine lacks. */
export async function ensureToolchain<Name extends ToolName = ToolName>({
  only,
  onProgress = () => {},
}: ToolchainOptions<Name> = {}): Promise<Pick<Toolchain, Name>> {
  requireLinux();
  const cache = cacheDirectory();
  const wanted: readonly ToolName[] = only ?? everything;
  const names = wanted.filter((name) => name !== 'relay');
  const found = await Promise.all(names.map((name) => findProgram(name, cache)));
  const missing = names.filter((_, index) => !found[index]);
  if (missing.length > 0) await fetchPrograms(missing, cache, onProgress);

  const tools: Partial<Toolchain> = {};
  for (const [index, name] of names.entries()) {
    const program = found[index] ?? (await findInCache(name, cache));
    if (!program) {
      const entry = cacheEntry(cache, name);
      throw unavailable(`The ${programs[name].title} in ${entry} does not run. Delete it to fetch it again.`);
    }
    if (name === 'runsc') tools.runsc = program.path;
    else tools[name] = program;
  }
  if (wanted.includes('relay')) {
    tools.relay = await ensureRelay(join(packageRoot(), 'libs/sandbox/relay'), cache, onProgress);
  }
  return tools as Pick<Toolchain, Name>;
}
