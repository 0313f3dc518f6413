import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { TorporError } from '#errors';
import { run } from './run.js';

export const programs = {
  natsServer: { title: 'nats-server', file: 'nats-server', oldest: '2.10.27', version: /v(\d+\.\d+\.\d+)/ },
  postgres: { title: 'PostgreSQL', file: 'postgres', oldest: '15', version: /\) (\d+(?:\.\d+)?)/ },
  redisServer: { title: 'Redis', file: 'redis-server', oldest: '7.0', version: /v=(\d+\.\d+\.\d+)/ },
  runsc: { title: 'runsc', file: 'runsc', oldest: '20240729', version: /(20\d{6})/ },
};

export type ProgramName = keyof typeof programs;
export type ServerProgramName = Exclude<ProgramName, 'runsc'>;

export type Program = {
  path: string;
  version: string;
  /** The directory under which it keeps its libraries and data files. */
  prefix: string;
  /** What it needs in its environment. */
  env: Record<string, string>;
};

const byVersion = new Intl.Collator('en', { numeric: true }).compare;

const isNewEnough = (name: ProgramName, version: string): boolean =>
  byVersion(version, programs[name].oldest) >= 0;

export function requireVersion(name: ProgramName, version: string, where: string): void {
  if (isNewEnough(name, version)) return;
  const { title, oldest } = programs[name];
  throw new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'SERVER_TOO_OLD',
    message: `${title} at ${where} is version ${version}, and Torpor needs ${oldest} or newer. Upgrade it, or leave its URL out to run a private one.`,
  });
}

export const cacheEntry = (cache: string, name: ProgramName): string =>
  join(cache, `${programs[name].file}-${programs[name].oldest}-${process.arch}`);

const children = (directory: string): string[] =>
  existsSync(directory) ? readdirSync(directory).map((name) => join(directory, name)) : [];

/** Debian keeps nats-server in sbin and PostgreSQL off the PATH. */
function binDirectories(root: string): string[] {
  const postgres = children(join(root, 'usr/lib/postgresql')).sort(byVersion).reverse();
  return [join(root, 'usr/bin'), join(root, 'usr/sbin'), ...postgres.map((path) => join(path, 'bin'))];
}

async function firstUsable(
  name: ProgramName,
  candidates: Omit<Program, 'version'>[],
): Promise<Program | undefined> {
  for (const candidate of candidates) {
    const answer = await run(candidate.path, ['--version'], { env: candidate.env, timeout: 30_000 }).catch(
      () => '',
    );
    const version = programs[name].version.exec(answer)?.[1];
    if (version && isNewEnough(name, version)) return { ...candidate, version };
  }
  return undefined;
}

const filesIn = (name: ProgramName, directories: string[]): string[] =>
  directories.map((directory) => join(directory, programs[name].file)).filter(existsSync);

function findOnMachine(name: ProgramName): Promise<Program | undefined> {
  const onPath = (process.env.PATH ?? '').split(delimiter).filter((directory) => directory.startsWith('/'));
  const candidates = filesIn(name, [...onPath, ...binDirectories('/')])
    // initdb lies beside the real postgres, whereas Redis is a link that acts by the name it is called.
    .map((path) => (name === 'postgres' ? realpathSync(path) : path))
    .map((path) => ({ path, prefix: dirname(dirname(path)), env: {} }));
  return firstUsable(name, candidates);
}

export function findInCache(name: ProgramName, cache: string): Promise<Program | undefined> {
  const entry = cacheEntry(cache, name);
  if (!existsSync(entry)) return Promise.resolve(undefined);
  const prefix = realpathSync(entry);
  const libraries = ['usr/lib', 'lib']
    .flatMap((directory) => children(join(prefix, directory)))
    .filter((directory) => directory.endsWith('-linux-gnu'));
  const env: Program['env'] = libraries.length > 0 ? { LD_LIBRARY_PATH: libraries.join(delimiter) } : {};
  const candidates = filesIn(name, [prefix, ...binDirectories(prefix)]).map((path) => ({
    path,
    prefix,
    env,
  }));
  return firstUsable(name, candidates);
}

export const findProgram = async (name: ProgramName, cache: string): Promise<Program | undefined> =>
  (await findOnMachine(name)) ?? findInCache(name, cache);
