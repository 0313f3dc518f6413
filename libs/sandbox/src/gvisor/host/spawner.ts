import { type ChildProcess, fork } from 'node:child_process';
import { join } from 'node:path';
import { packageRoot } from '#toolchain';
import { watchdog } from '../../watchdog.js';
import { type HostProcess, identify, signalIfAlive } from './host-processes.js';

/** A file that is opened as a program's standard input, output or error. */
export type Stdio = { path: string; flags: number };

export type Launching = {
  command: string[];
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  /** Without it, what the program prints is collected. */
  stdio?: [Stdio, Stdio, Stdio];
};

export type Outcome = { output: string; failure?: string };

/** One with nothing to launch kills the program. */
export type Order = { id: number; launching?: Launching };
export type Report = { id: number; pid: number } | { id: number; outcome: Outcome };

export type Spawned = { ended: Promise<Outcome>; kill(): void };

type Job = { onStart?(): void; end(outcome: Outcome): void; program?: HostProcess };

/** How long the spawner has to confirm a kill, before it counts as hung itself. */
const killLimitMs = 30_000;

/**
 * A small process that starts programs for this one. A fork of a worker would stop its event loop for tens of
 * milliseconds, and then make each page that it writes to fault again. It keeps no process alive while idle.
 */
class Spawner {
  isGone = false;
  private readonly jobs = new Map<number, Job>();
  private lastId = 0;
  // It runs the built file, also when this one runs from source.
  private readonly child: ChildProcess = fork(
    join(packageRoot(), 'dist/libs/sandbox/src/gvisor/host/spawner-process.js'),
    { execArgv: ['--max-semi-space-size=1'], env: {}, cwd: '/', detached: true, stdio: 'ignore' },
  );

  constructor() {
    this.child.on('message', (report: Report) => this.hear(report));
    this.child.on('error', ({ message }) => this.lose(message));
    this.child.on('exit', (code, signal) => this.lose(`it ended with ${code ?? signal}`));
  }

  spawn(launching: Launching, onStart?: () => void): Spawned {
    const id = ++this.lastId;
    const ended = new Promise<Outcome>((end) => this.jobs.set(id, { onStart, end }));
    this.child.ref();
    this.child.channel?.ref();
    this.order({ id, launching: { ...launching, env: launching.env ?? process.env } });
    const kill = (): void => {
      if (!this.jobs.has(id)) return;
      this.order({ id });
      const timer = watchdog(killLimitMs, () => this.lose('it hangs'));
      void ended.then(timer.cancel);
    };
    return { ended, kill };
  }

  private order(order: Order): void {
    this.child.send?.(order);
  }

  private hear(report: Report): void {
    const job = this.jobs.get(report.id);
    if (!job) return;
    if ('pid' in report) {
      job.program = identify(report.pid);
      job.onStart?.();
      return;
    }
    this.jobs.delete(report.id);
    job.end(report.outcome);
    if (this.jobs.size > 0) return;
    this.child.unref();
    this.child.channel?.unref();
  }

  /** Nobody would hear how its programs end, so they are ended. */
  private lose(why: string): void {
    this.isGone = true;
    this.child.kill('SIGKILL');
    for (const { end, program } of this.jobs.values()) {
      if (program) signalIfAlive(program, 'SIGKILL');
      end({ output: '', failure: `the process that starts programs was lost (${why})` });
    }
    this.jobs.clear();
  }
}

let spawner: Spawner | undefined;

/** Starts a program in a session of its own, out of reach of the terminal's Ctrl-C. */
export function spawnProgram(launching: Launching, onStart?: () => void): Spawned {
  if (!spawner || spawner.isGone) spawner = new Spawner();
  return spawner.spawn(launching, onStart);
}
