import { closeSync, constants, openSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pause } from '#concurrency';
import { hasReason } from '#errors';
import { watchdog } from '../watchdog.js';
import { isAlive, withArguments } from './host/host-processes.js';
import { type HostProgram, makeFifos, runHostProgram } from './host/host-program.js';
import { programFailed, programHung } from './host/program-failures.js';
import type { Stdio } from './host/spawner.js';

/** 10 MB/s: a restore that is slower than this counts as hung. */
const slowestBytesPerMs = 10_000;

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

/** runsc matches ids by prefix, so none may begin with another. */
export const containerIdOf = (id: string, index: number): string => `${index}-${id}`;

function bytesIn(directory: string): number {
  try {
    return readdirSync(directory).reduce((sum, name) => sum + statSync(join(directory, name)).size, 0);
  } catch {
    // runsc reports what is wrong with the directory.
    return 0;
  }
}

export async function detectFlags(runsc: string, timeoutMs: number): Promise<string[]> {
  const help = await runHostProgram({
    title: `${runsc} flags`,
    command: [runsc, 'flags'],
    timeoutMs,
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
  /** For a call that does next to nothing. One that starts or saves the sandbox gets twice as long. */
  timeoutMs: number;
  signal: AbortSignal;
};

export type Launch = {
  containerId: string;
  bundle: string;
  stdio: [Stdio, Stdio];
  checkpoint?: string;
  /** A command that runs the rest of its arguments, such as in a cgroup. */
  wrapper: string[];
};

export type WaitingRestore = {
  isWaiting(): boolean;
  /** `directory` is where the sandbox's directory now lies. */
  restore(directory: string, checkpoint: string): Promise<void>;
};

/** The runsc command line, for one sandbox. */
export class Runsc {
  constructor(readonly setup: RunscSetup) {}

  /** Resolves with the host's process id for the sandbox. */
  launch(launch: Launch): Promise<number> {
    const { checkpoint } = launch;
    return this.make(
      [...(checkpoint ? ['restore', `--image-path=${checkpoint}`] : ['run']), '--detach'],
      launch,
    );
  }

  /** Like `launch`, but the container is left for `restoreLater`. */
  create(launch: Omit<Launch, 'checkpoint'>): Promise<number> {
    return this.make(['create'], launch);
  }

  /**
   * Starts the restore of a created container before its checkpoint is known, since runsc takes tens of
   * milliseconds to get going. It then opens its log, which is a FIFO here, and so waits for a reader.
   */
  async restoreLater(containerId: string): Promise<WaitingRestore> {
    const [gate, image] = ['restore-log', 'checkpoint'];
    await makeFifos(join(this.setup.directory, gate));
    const overdue = new AbortController();
    let isWaiting = true;
    let onStart = (): void => {};
    const started = new Promise<void>((resolve) => {
      onStart = resolve;
    });
    const ended = this.run(
      [`--log=${gate}`, 'restore', `--image-path=${image}`, '--detach', '--bundle=0', containerId],
      {
        title: 'runsc restore',
        timeoutMs: undefined,
        signal: AbortSignal.any([this.setup.signal, overdue.signal]),
        onStart,
      },
    ).finally(() => {
      isWaiting = false;
    });
    // Only then may its directory be moved.
    await Promise.race([started, ended]);
    return {
      isWaiting: () => isWaiting,
      restore: async (directory, checkpoint) => {
        symlinkSync(checkpoint, join(directory, image));
        const reader = openSync(join(directory, gate), constants.O_RDONLY | constants.O_NONBLOCK);
        const limitMs = this.launchLimitMs(checkpoint);
        const timer = watchdog(limitMs, () => overdue.abort(programHung('runsc restore', limitMs)));
        await ended.finally(() => {
          timer.cancel();
          closeSync(reader);
        });
      },
    };
  }

  /** Without --leave-running, a save that fails would kill the sandbox. */
  checkpoint(containerId: string, directory: string): Promise<void> {
    const options = ['--compression=none', '--leave-running', `--image-path=${directory}`];
    return this.run(['checkpoint', ...options, containerId], {
      timeoutMs: 2 * this.setup.timeoutMs,
      progress: () => bytesIn(directory),
    });
  }

  pause(containerId: string): Promise<void> {
    return this.run(['pause', containerId]);
  }

  resume(containerId: string): Promise<void> {
    return this.run(['resume', containerId]);
  }

  /** Waits for the calls that a process which has died left running. */
  async awaitEarlierCalls(): Promise<void> {
    const { id, timeoutMs, signal } = this.setup;
    const calls = ['checkpoint', 'pause', 'resume'].flatMap((verb) =>
      withArguments(`--root=${runscRoot(id)}`, verb),
    );
    // How far such a save has come is not known here, so it gets as long as a large one takes.
    const limitMs = 10 * timeoutMs;
    const giveUpAt = performance.now() + limitMs;
    while (calls.some(isAlive)) {
      if (performance.now() > giveUpAt) throw programHung('An earlier call to runsc', limitMs);
      await pause(50, signal);
    }
  }

  private launchLimitMs(checkpoint: string | undefined): number {
    return 2 * this.setup.timeoutMs + (checkpoint ? bytesIn(checkpoint) / slowestBytesPerMs : 0);
  }

  private async make(
    verb: string[],
    { containerId, bundle, stdio, checkpoint, wrapper }: Launch,
  ): Promise<number> {
    const [pidFile, logFile] = [join(bundle, 'pid'), join(bundle, 'log')];
    const args = [...verb, `--bundle=${bundle}`, `--pid-file=${pidFile}`, containerId];
    const log = { path: logFile, flags: constants.O_WRONLY | constants.O_CREAT | constants.O_APPEND };
    try {
      await this.run(args, { timeoutMs: this.launchLimitMs(checkpoint), stdio: [...stdio, log] }, wrapper);
    } catch (error) {
      if (!hasReason(error, 'SANDBOX_RUNTIME_FAILED')) throw error;
      const printed = (await readFile(logFile, 'utf8').catch(() => '')).trim();
      throw printed ? programFailed(`runsc ${verb[0]}`, printed) : error;
    }
    return Number(readFileSync(pidFile, 'utf8'));
  }

  private async run(
    args: string[],
    options: Partial<HostProgram> = {},
    wrapper: string[] = [],
  ): Promise<void> {
    const { path, flags, id, directory, env, timeoutMs, signal } = this.setup;
    const fixed = [`--root=${runscRoot(id)}`, '--network=none', '--overlay2=root:memory', '--ignore-cgroups'];
    const command = [...wrapper, path, ...fixed, ...flags, ...args];
    await runHostProgram({
      title: `runsc ${args[0]}`,
      command,
      timeoutMs,
      cwd: directory,
      env,
      signal,
      ...options,
    });
  }
}
