import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { isSystemError } from '#errors';
import type { WorkerMember } from '#lab';
import type { Ending, Rest } from '../history/records.js';

// What is really on the machine, found without asking Torpor.

type HostProcess = { pid: string; args: string[]; cwd: string };

/** The folders of a worker that hold anything of an actor's. */
const actorFolders = ['actors', 'sandboxes/sandboxes', 'captures', 'cache', 'handover'];
/** The worker's own: its lease, and the epochs that it must refuse. */
const ownFiles = ['lease.json', 'endings.jsonl'];

function unlessGone<Value>(read: () => Value, gone: Value): Value {
  try {
    return read();
  } catch (error) {
    if (isSystemError(error, 'ENOENT', 'ESRCH', 'EACCES', 'EPERM')) return gone;
    throw error;
  }
}

const entriesOf = (directory: string): string[] =>
  unlessGone(() => readdirSync(directory), []).map((name) => join(directory, name));

/** The processes that name one of a worker's sandboxes, or work in its directory. */
function sandboxProcesses(worker: WorkerMember): HostProcess[] {
  const home = join(worker.directory, 'sandboxes');
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .map((pid) => ({
      pid,
      args: unlessGone(() => readFileSync(`/proc/${pid}/cmdline`, 'utf8'), '').split('\0'),
      cwd: unlessGone(() => readlinkSync(`/proc/${pid}/cwd`), ''),
    }))
    .filter(({ args, cwd }) => [cwd, ...args].some((text) => text.includes(home)));
}

/** One for each gVisor kernel. Its bundle mounts the directory of its actor's epoch. */
export const sandboxesOf = (worker: WorkerMember): Rest['sandboxes'] =>
  sandboxProcesses(worker)
    .filter(({ args }) => args[0] === 'runsc-sandbox')
    .map(({ args }) => {
      const bundle = args.find((arg) => arg.startsWith('--bundle='))?.slice('--bundle='.length) ?? '';
      const spec = unlessGone(() => readFileSync(join(bundle, 'config.json'), 'utf8'), '');
      const uid = /\/actors\/([-0-9a-f]{36})-\d+/.exec(spec)?.[1];
      return { id: bundle.split('/').at(-2) ?? '', worker: worker.name, uid };
    });

export function leftoversOn(workers: WorkerMember[]): Omit<Ending['leftovers'], 'objects'> {
  return {
    processes: workers
      .flatMap(sandboxProcesses)
      .map(({ pid, args }) => `${pid} ${args.join(' ').slice(0, 200)}`),
    cgroups: workers
      .flatMap(({ cgroups }) => cgroups.flatMap(entriesOf))
      .filter((path) => /\/torpor-[^/]+$/.test(path)),
    files: workers
      .flatMap(({ directory }) => actorFolders.flatMap((folder) => entriesOf(join(directory, folder))))
      .filter((path) => !ownFiles.includes(basename(path))),
  };
}
