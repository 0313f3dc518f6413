import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { present } from '#domain';
import type { Torpor } from '#lab';

/** By its key under `pids`. One process has all the services. */
export const parts = {
  'api-gateway': 'the services',
  nats: 'NATS',
  postgres: 'Postgres',
  redis: 'Redis',
  worker: 'the worker',
};
export type Part = keyof typeof parts;

const msPerTick = 10;

function read(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    // A child that has just ended.
    return '';
  }
}

const withChildren = (pid: string): string[] => [
  pid,
  ...read(`/proc/${pid}/task/${pid}/children`).split(' ').filter(Boolean).flatMap(withChildren),
];

const pidsOf = (torpor: Torpor, part: Part): string[] =>
  present(torpor.connection().pids[part]).map(String).flatMap(withChildren);

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

/** User and system time, with that of children that have ended. */
export function cpuMsOf(torpor: Torpor, part: Part): number {
  const ticks = pidsOf(torpor, part).flatMap((pid) =>
    read(`/proc/${pid}/stat`).replace(/.*\) /, '').split(' ').slice(11, 15),
  );
  return sum(ticks.map(Number)) * msPerTick;
}

/** Resident, with each shared page divided among those who have it, as Postgres's processes need. */
export function memoryMiBOf(torpor: Torpor, part: Part): number {
  const kibibytes = pidsOf(torpor, part).map(
    (pid) => /^Pss: +(\d+)/m.exec(read(`/proc/${pid}/smaps_rollup`))?.[1] ?? 0,
  );
  return sum(kibibytes.map(Number)) / 1024;
}

export const diskBytesOf = (directory: string): number =>
  Number.parseInt(execFileSync('du', ['--summarize', '--block-size=1', directory], { encoding: 'utf8' }), 10);
