import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const commandLineOf = (pid: number) => {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
  } catch {
    return '';
  }
};

/** The processes of a data directory's sandboxes, found by their command lines. Not those of unused spares. */
export function sandboxProcesses(data: string) {
  const isOurs = (pid: number) => commandLineOf(pid).includes(join(data, 'workers'));
  // A spare's directory is moved when it is used, and outlasts its processes when it is not.
  const isSpare = (pid: number) => {
    const line = commandLineOf(pid);
    const worker = /\/[^\0=]*?(?=\/(sandboxes|runtimes)\/)/.exec(line)?.[0];
    const id = /(?<=runsc-|spares\/)[0-9a-f]{20}/.exec(line)?.[0];
    return existsSync(`${worker}/sandboxes/spares/${id}`);
  };
  const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  return pids.map(Number).filter((pid) => isOurs(pid) && !isSpare(pid) && isOurs(pid));
}
