import { execFileSync } from 'node:child_process';
import { cpus, loadavg, release, totalmem } from 'node:os';
import { ensureToolchain } from '#toolchain';

export type Machine = {
  cpu: string;
  cores: number;
  memoryGiB: number;
  linux: string;
  node: string;
  runsc: string;
  /** Over the minute before the run. Other work on the machine spoils the figures. */
  load: number;
};

export async function thisMachine(): Promise<Machine> {
  const { runsc } = await ensureToolchain();
  const [version = ''] = execFileSync(runsc, ['--version'], { encoding: 'utf8' }).split('\n');
  return {
    cpu: cpus()[0]?.model ?? 'unknown',
    cores: cpus().length,
    memoryGiB: Math.round(totalmem() / 2 ** 30),
    linux: release(),
    node: process.versions.node,
    runsc: version.replace(/^runsc version /, ''),
    load: loadavg()[0] ?? 0,
  };
}

export const describeMachine = ({ cpu, cores, memoryGiB, linux, node, runsc, load }: Machine): string =>
  `${cores} cores of ${cpu}, ${memoryGiB} GiB, Linux ${linux}, Node ${node}, runsc ${runsc}; load ${load} at the start`;
