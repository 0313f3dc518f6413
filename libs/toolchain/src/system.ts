import { readFile } from 'node:fs/promises';

export type System = {
  /** The distribution, then those that it derives from. */
  families: string[];
  codename: string;
  /** Absent on rolling releases. */
  version?: number;
};

export const linuxOnly =
  'Actors run in gVisor, which needs Linux. Start Torpor in a Linux VM (Lima on macOS, WSL 2 on Windows) ' +
  'and reach it from here with TORPOR_ENDPOINT and TORPOR_TOKEN.';

export async function readSystem(): Promise<System> {
  const text = await readFile('/etc/os-release', 'utf8').catch(() => '');
  const field = (name: string): string => text.match(`(?:^|\n)${name}="?([^"\n]*)`)?.[1] ?? '';
  return {
    families: [field('ID'), ...field('ID_LIKE').split(' ')],
    codename: field('VERSION_CODENAME'),
    version: Number.parseInt(field('VERSION_ID'), 10) || undefined,
  };
}

export const isSupportedDebian = ({ families, version }: System): boolean =>
  families[0] === 'debian' && (version === undefined || version >= 12);

const packageManagers = [
  {
    family: 'debian',
    command: 'apt-get install',
    packages: { compiler: 'gcc libc6-dev', postgres: 'postgresql', redisServer: 'redis-server' },
  },
  {
    family: 'fedora',
    command: 'dnf install',
    packages: { compiler: 'gcc glibc-static', postgres: 'postgresql-server', redisServer: 'redis' },
  },
  {
    family: 'arch',
    command: 'pacman -S',
    packages: { compiler: 'gcc', postgres: 'postgresql', redisServer: 'valkey' },
  },
];

const plainNames = {
  compiler: 'a C compiler with a static libc',
  postgres: 'PostgreSQL',
  redisServer: 'Redis',
  'util-linux': 'util-linux',
};

/** What to tell the user to do, in the words of their package manager. */
export function howToInstall(system: System, thing: keyof typeof plainNames): string {
  const manager = packageManagers.find(({ family }) => system.families.includes(family));
  if (!manager) return `Install ${plainNames[thing]}`;
  const packages: Record<string, string> = manager.packages;
  return `Run \`${process.getuid?.() === 0 ? '' : 'sudo '}${manager.command} ${packages[thing] ?? thing}\``;
}
