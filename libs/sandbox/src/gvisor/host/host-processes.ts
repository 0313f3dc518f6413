import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { isSystemError } from '#errors';
import { programFailed } from './program-failures.js';

// /proc is read synchronously: it never waits for a disk, and the thread pool would cost ten times as much.

const millisPerTick = 10;
const exitTimeoutMs = 30_000;

/** A process id is reused; together with the start time it names one process. */
export type HostProcess = { pid: number; startTime?: string };

/** Undefined if the process or its file has gone, or the call fails with one of the other codes. */
export function unlessGone<Result>(call: () => Result, ...otherCodes: string[]): Result | undefined {
  try {
    return call();
  } catch (error) {
    if (isSystemError(error, 'ENOENT', 'ESRCH', ...otherCodes)) return undefined;
    throw error;
  }
}

/** Its id may be that of another user's process. */
const foreign = ['EACCES', 'EPERM'];

const readProc = (path: string): string =>
  unlessGone(() => readFileSync(`/proc/${path}`, 'latin1'), ...foreign) ?? '';

/** The fields of /proc/PID/stat, from the third (the state) on. */
function statFields(pid: number): string[] {
  const stat = readProc(`${pid}/stat`);
  return stat.slice(stat.lastIndexOf(')') + 2).split(' ');
}

export const identify = (pid: number): HostProcess => ({ pid, startTime: statFields(pid)[19] });

export function isAlive({ pid, startTime }: HostProcess): boolean {
  const fields = statFields(pid);
  // The first thread turns into a zombie while the others may still hold everything.
  const isOver = fields[0] === 'Z' && Number(fields[17]) <= 1;
  return startTime !== undefined && fields[19] === startTime && !isOver;
}

export function signalIfAlive(target: HostProcess, signal: NodeJS.Signals): void {
  if (isAlive(target)) unlessGone(() => process.kill(target.pid, signal), ...foreign);
}

/** The processes whose command lines hold all of these. */
export function withArguments(...wanted: string[]): HostProcess[] {
  const matches = (commandLine: string): boolean =>
    wanted.every((each) => commandLine.includes(`\0${each}\0`));
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name) && matches(readProc(`${name}/cmdline`)))
    .map((name) => identify(Number(name)));
}

/** Kills the known processes and all that were started with this argument, and waits until they are gone. */
export async function killAll(argument: string, known: HostProcess[]): Promise<void> {
  const deadline = performance.now() + exitTimeoutMs;
  // Looks again after each kill, for a process may have forked meanwhile.
  for (let left = [...known, ...withArguments(argument)]; left.length > 0; left = withArguments(argument)) {
    for (const each of left) signalIfAlive(each, 'SIGKILL');
    do {
      if (performance.now() > deadline)
        throw programFailed('Destroying the sandbox', `process ${left.find(isAlive)?.pid} does not end.`);
      await delay(2);
    } while (left.some(isAlive));
  }
}

const childrenOf = (pid: number): number[] =>
  (unlessGone(() => readdirSync(`/proc/${pid}/task`), ...foreign) ?? [])
    .flatMap((thread) => readProc(`${pid}/task/${thread}/children`).split(' '))
    .filter(Boolean)
    .map(Number);

const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);

const ticksBelow = (pid: number): number =>
  sum(childrenOf(pid).map((child) => sum(statFields(child).slice(11, 15).map(Number)) + ticksBelow(child)));

/**
 * CPU time of a process's descendants, which is where gVisor runs the programs' code. Its kernel is left
 * out: that polls, and uses about 5% of a core even when every program is waiting.
 */
export const descendantsCpuMillis = (root: HostProcess): number =>
  isAlive(root) ? ticksBelow(root.pid) * millisPerTick : 0;
