import { fillCacheEntry } from './cache.js';
import { PrivateApt } from './private-apt.js';
import { cacheEntry, type ProgramName, programs } from './programs.js';
import { run } from './run.js';
import type { System } from './system.js';

/** Debian 12's are too old. Being Go programs, Debian 13's run there as they are. */
const goPackages: Partial<Record<ProgramName, string>> = { natsServer: 'nats-server', runsc: 'runsc' };

/** Pulled in for PostgreSQL's JIT compiler and Debian's cluster scripts, which Torpor does not use. */
const unusedLibrary = /llvm|libz3|perl/;

const suiteOf = (name: ProgramName, { version, codename }: System): string =>
  version === 12 && goPackages[name] ? 'trixie' : codename;

async function installedPackages(): Promise<Set<string>> {
  const format = ['db:Status-Status', 'Architecture', 'Package'].map((field) => `\${${field}}`).join(' ');
  const architecture = (await run('dpkg', ['--print-architecture'])).trim();
  const listing = await run('dpkg-query', ['--show', '--showformat', `${format}\n`]);
  const rows = listing.matchAll(new RegExp(`^installed (?:all|${architecture}) (\\S+)$`, 'gm'));
  return new Set([...rows].map(([, name]) => String(name)));
}

/** The program's own packages, and the shared libraries that this machine lacks. */
async function packagesOf(name: ProgramName, apt: PrivateApt): Promise<string[]> {
  const goPackage = goPackages[name];
  if (goPackage) return [goPackage];
  const [wanted, own] =
    name === 'postgres' ? ['postgresql', /^postgresql-\d+$/] : ['redis-server', /^redis-(server|tools)$/];
  const installed = await installedPackages();
  const isMissingLibrary = (candidate: string): boolean =>
    /^(lib|zlib)/.test(candidate) && !unusedLibrary.test(candidate) && !installed.has(candidate);
  const closure = await apt.closureOf([wanted]);
  return closure.filter((candidate) => own.test(candidate) || isMissingLibrary(candidate));
}

export async function fetchDebianBuilds(
  names: ProgramName[],
  system: System,
  cache: string,
  onProgress: (message: string) => void,
): Promise<void> {
  for (const suite of new Set(names.map((name) => suiteOf(name, system)))) {
    onProgress(`Reading the package list of Debian ${suite}`);
    await PrivateApt.use(system.codename, suite, async (apt) => {
      for (const name of names.filter((candidate) => suiteOf(candidate, system) === suite)) {
        const packages = await packagesOf(name, apt);
        onProgress(`Fetching ${programs[name].title} (${packages.join(', ')}) into ${cache}`);
        await fillCacheEntry(cacheEntry(cache, name), (staging) => apt.unpack(packages, staging));
      }
    });
  }
}
