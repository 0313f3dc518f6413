import { open, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { hasReason } from '#errors';
import { programFailed, runHostProgram } from './host-program.js';

const quickMs = 30_000;
const copiesMemoryMs = 10 * 60_000;

/** Passed where the release knows them. */
const optionalFlags = [
  // A program's own open connections must not fail a checkpoint.
  '--net-disconnect-ok=true',
];

/**
 * Relative to the sandbox's directory, where every call runs, because the control socket lies below it
 * and a socket's path is limited to 108 bytes. It also marks the sandbox's processes on the host.
 */
export const runscRoot = (id: string): string => `runsc-${id}`;

export async function detectFlags(runsc: string): Promise<string[]> {
  const help = await runHostProgram({
    title: `${runsc} flags`,
    command: [runsc, 'flags'],
    timeoutMs: quickMs,
  });
  const known = new Set(help.match(/(?<=^ {2}-)[\w-]+/gm));
  return optionalFlags.filter((flag) => known.has(flag.replace(/^--|=.*/g, '')));
}

export type RunscSetup = {
  path: string;
  flags: string[];
  id: string;
  directory: string;
  env: NodeJS.ProcessEnv;
  signal: AbortSignal;
};

export type Launch = {
  containerId: string;
  bundle: string;
  stdio: [number, number];
  checkpoint?: string;
  /** A command that runs the rest of its arguments, such as in a cgroup. */
  wrapper: string[];
};

/** The runsc command line, for one sandbox. */
export class Runsc {
  constructor(private readonly setup: RunscSetup) {}

  /** Resolves with the host's process id for the sandbox. */
  async launch({ containerId, bundle, stdio, checkpoint, wrapper }: Launch): Promise<number> {
    const verb = checkpoint ? ['restore', `--image-path=${checkpoint}`] : ['run'];
    const [pidFile, logFile] = [join(bundle, 'pid'), join(bundle, 'log')];
    const args = [...verb, '--detach', `--bundle=${bundle}`, `--pid-file=${pidFile}`, containerId];
    const log = await open(logFile, 'a');
    try {
      await this.run(args, checkpoint ? copiesMemoryMs : 2 * quickMs, wrapper, [...stdio, log.fd]);
    } catch (error) {
      if (!hasReason(error, 'SANDBOX_RUNTIME_FAILED')) throw error;
      const printed = (await readFile(logFile, 'utf8')).trim();
      throw printed ? programFailed(`runsc ${verb[0]}`, printed) : error;
    } finally {
      await log.close();
    }
    return Number(await readFile(pidFile, 'utf8'));
  }

  /** Without --leave-running, a save that fails would kill the sandbox. */
  checkpoint(containerId: string, directory: string): Promise<void> {
    const options = ['--compression=none', '--leave-running', `--image-path=${directory}`];
    return this.run(['checkpoint', ...options, containerId], copiesMemoryMs);
  }

  pause(containerId: string): Promise<void> {
    return this.run(['pause', containerId], quickMs);
  }

  resume(containerId: string): Promise<void> {
    return this.run(['resume', containerId], quickMs);
  }

  private async run(
    args: string[],
    timeoutMs: number,
    wrapper: string[] = [],
    stdio?: [number, number, number],
  ): Promise<void> {
    const { path, flags, id, directory, env, signal } = this.setup;
    const fixed = [`--root=${runscRoot(id)}`, '--network=none', '--overlay2=root:memory', '--ignore-cgroups'];
    const command = [...wrapper, path, ...fixed, ...flags, ...args];
    await runHostProgram({
      title: `runsc ${args[0]}`,
      command,
      timeoutMs,
      cwd: directory,
      env,
      signal,
      stdio,
    });
  }
}
