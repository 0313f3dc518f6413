import { readFileSync, rmSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { pause } from '#concurrency';
import { isSystemError } from '#errors';
import { writePrivateFile } from '#servers';
import { remark } from '../output/terminal.js';

/** A pid is reused; a pid with its boot and start time is not. */
type KnownProcess = { pid: number; birth?: string };
type ProcessRecord = { launcher: KnownProcess; children: KnownProcess[] };

const recordIn = (directory: string): string => join(directory, 'processes.json');

function birthOf(pid: number): string | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const [state, ...rest] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    const boot = readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
    return state === 'Z' ? undefined : `${boot} ${rest[18]}`;
  } catch (error) {
    if (isSystemError(error, 'ENOENT', 'ESRCH')) return undefined;
    throw error;
  }
}

const identify = (pid: number): KnownProcess => ({ pid, birth: birthOf(pid) });

const isAlive = ({ pid, birth }: KnownProcess): boolean => birth !== undefined && birthOf(pid) === birth;

export function recordChildren(directory: string, pids: number[]): void {
  const record: ProcessRecord = { launcher: identify(process.pid), children: pids.map(identify) };
  if (pids.length > 0) writePrivateFile(recordIn(directory), JSON.stringify(record));
  else rmSync(recordIn(directory), { force: true });
}

function readRecord(directory: string): ProcessRecord | undefined {
  try {
    return JSON.parse(readFileSync(recordIn(directory), 'utf8'));
  } catch (error) {
    if (isSystemError(error, 'ENOENT') || error instanceof SyntaxError) return undefined;
    throw error;
  }
}

async function untilGone(processes: KnownProcess[]): Promise<void> {
  for (let polls = 0; polls < 100 && processes.some(isAlive); polls++) await pause(50);
}

/** Children stop by themselves when their launcher is killed. This waits for that, and kills the rest. */
export async function endLeftovers(directory: string): Promise<void> {
  const record = readRecord(directory);
  // A launcher that lives without holding this directory's lock runs on the directory this was copied from.
  if (!record || isAlive(record.launcher) || !record.children.some(isAlive)) return;
  remark('Ending the processes of the last run, which was killed');
  await untilGone(record.children);
  for (const { pid } of record.children.filter(isAlive)) {
    try {
      process.kill(pid, 'SIGKILL');
    } catch (error) {
      if (!isSystemError(error, 'ESRCH')) throw error;
    }
  }
  await untilGone(record.children);
}

/** Sandboxes outlive a worker that was dead, or still starting, when it should have stopped them. */
export async function endOrphanedSandboxes(directory: string): Promise<void> {
  const entriesOf = (path: string): Promise<string[]> => readdir(path).catch(() => []);
  for (const worker of await entriesOf(join(directory, 'workers'))) {
    const stateDirectory = join(directory, 'workers', worker, 'sandboxes');
    if ((await entriesOf(stateDirectory)).length === 0) continue;
    const { createGvisorDriver } = await import('#sandbox');
    await (await createGvisorDriver({ stateDirectory })).destroyLeftovers();
  }
}
