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

/** A worker keeps a few sandboxes that no actor has had yet. */
const isOfSpare = ({ directory }: WorkerMember, text: string): boolean =>
  entriesOf(join(directory, 'sandboxes/spares')).some((spare) => text.includes(basename(spare)));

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
    .filter(({ args, cwd }) => [cwd, ...args].some((text) => text.includes(home)))
    .filter(({ args }) => !isOfSpare(worker, args.join(' ')));
}

/** One for each gVisor kernel. Its bundle mounts the directory of its actor's epoch. */
export const sandboxesOf = (worker: WorkerMember): Rest['sandboxes'] =>
  sandboxProcesses(worker)
    .filter(({ args }) => args[0] === 'runsc-sandbox')
    .map(({ args }) => {
      const bundle = args.find((arg) => arg.startsWith('--bundle='))?.slice('--bundle='.length) ?? '';
      const id = bundle.split('/').at(-2) ?? '';
      const config = join(worker.directory, 'sandboxes/sandboxes', id, '0/config.json');
      const spec = unlessGone(() => readFileSync(config, 'utf8'), '');
      const uid = /\/actors\/([-0-9a-f]{36})-\d+/.exec(spec)?.[1];
      return { id, worker: worker.name, uid };
    });

export function leftoversOn(workers: WorkerMember[]): Omit<Ending['leftovers'], 'objects'> {
  return {
    processes: workers
      .flatMap(sandboxProcesses)
      .map(({ pid, args }) => `${pid} ${args.join(' ').slice(0, 200)}`),
    cgroups: workers
      .flatMap((worker) => worker.cgroups.flatMap(entriesOf).filter((path) => !isOfSpare(worker, path)))
      .filter((path) => /\/torpor-[^/]+$/.test(path)),
    files: workers
      .flatMap(({ directory }) => actorFolders.flatMap((folder) => entriesOf(join(directory, folder))))
      .filter((path) => !ownFiles.includes(basename(path))),
  };
}
