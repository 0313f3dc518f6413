import { readdirSync, readFileSync } from 'node:fs';

/** Empty for a process that has ended. */
export function argumentsOf(pid: number) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0');
  } catch {
    return [];
  }
}

/** The machine's processes that have this text in an argument. */
export const processesNaming = (text: string) =>
  readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .map((name) => ({ pid: Number(name), args: argumentsOf(Number(name)) }))
    .filter(({ args }) => args.some((argument) => argument.includes(text)));
