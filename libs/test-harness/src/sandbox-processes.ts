import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { argumentsOf, processesNaming } from './host-processes.js';

/** A spare's directory is moved when it is used, and outlasts its processes when it is not. */
function isOfSpare(args: string[]) {
  const line = args.join('\0');
  const worker = /\/[^\0=]*?(?=\/(sandboxes|runtimes)\/)/.exec(line)?.[0];
  const id = /(?<=runsc-|spares\/)[0-9a-f]{20}/.exec(line)?.[0];
  return existsSync(`${worker}/sandboxes/spares/${id}`);
}

/** The processes of a data directory's sandboxes, found by their command lines. Not those of unused spares. */
export function sandboxProcesses(data: string) {
  // A spare that has just been discarded has no directory either.
  const isAlive = (pid: number) => argumentsOf(pid).some(Boolean);
  return processesNaming(join(data, 'workers'))
    .filter(({ pid, args }) => !isOfSpare(args) && isAlive(pid))
    .map(({ pid }) => pid);
}
