import { type ChildProcess, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { setTimeout as delay } from 'node:timers/promises';
import { endsWithin } from '#concurrency';
import { TorporError } from '#errors';

export type Command = {
  argv: [string, ...string[]];
  cwd?: string;
  env: NodeJS.ProcessEnv;
  /** The line that it prints once it serves. Without one it gets an IPC channel, and sends 'ready' there. */
  readyLine?: RegExp;
  stopSignal: NodeJS.Signals;
};

/** Something that can be started again after its process has ended. */
export type Startable = {
  name: string;
  /** Makes what the process needs on disk, and says how to run it. */
  prepare(): Promise<Command>;
  afterReady?(): Promise<void>;
};

const startTimeoutMs = 120_000;
const lastOutputMs = 500;

/** The reason that a process gave for ending: its fatal JSON line, or else the last lines that it printed. */
function reasonIn(lines: string[]): string {
  for (const line of lines.toReversed()) {
    try {
      const entry = JSON.parse(line);
      if (entry.level === 'fatal') return String(entry.msg);
    } catch {
      if (/FATAL|\[FTL\]|^\w*Error\b/.test(line)) return line;
    }
  }
  return lines.slice(-2).join(' ');
}

/** A child in a process group of its own, so that Ctrl-C reaches only its parent. */
export class ManagedProcess {
  /** Settles once it has ended, with words such as "exited with code 1". */
  readonly ended: Promise<string>;
  private readonly child: ChildProcess;
  private readonly signalledReady: Promise<void>;
  private readonly lastLines: string[] = [];

  constructor(
    private readonly name: string,
    private readonly command: Command,
    onLine: (line: string) => void = () => {},
  ) {
    const { argv, cwd, env, readyLine } = command;
    const channel = readyLine ? [] : ['ipc' as const];
    const child = spawn(argv[0], argv.slice(1), {
      cwd,
      env,
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe', ...channel],
    });
    this.child = child;
    this.signalledReady = new Promise((resolve) => {
      child.on('message', (message) => message === 'ready' && resolve());
      for (const input of [child.stdout, child.stderr].filter((stream) => stream != null)) {
        createInterface({ input }).on('line', (line) => {
          if (this.lastLines.push(line) > 30) this.lastLines.shift();
          if (readyLine?.test(line)) resolve();
          onLine(line);
        });
      }
    });
    this.ended = new Promise((resolve) => {
      child.on('error', (error) => resolve(`could not be run (${error.message})`));
      child.once('exit', (code, signal) => {
        // Its own children may hold the pipes open for good.
        const cutOff = setTimeout(() => this.closePipes(), lastOutputMs);
        child.once('close', () => {
          clearTimeout(cutOff);
          resolve(signal ? `was killed by ${signal}` : `exited with code ${code}`);
        });
      });
    });
  }

  /** Absent once it has ended. */
  get pid(): number | undefined {
    return this.child.exitCode === null && this.child.signalCode === null ? this.child.pid : undefined;
  }

  async untilReady(): Promise<void> {
    const failure = await Promise.race([
      this.signalledReady,
      this.ended,
      delay(startTimeoutMs, `was not ready after ${startTimeoutMs / 1000} s`, { ref: false }),
    ]);
    if (!failure) return;
    const reason = reasonIn(this.lastLines);
    const message = `${this.name} ${failure}${reason && `: ${reason}`}`;
    throw new TorporError({ code: 'UNAVAILABLE', reason: 'START_FAILED', message });
  }

  /** Asks it to stop, and kills it if it has not after `graceMs`. */
  async stop(graceMs = 20_000): Promise<'stopped' | 'killed'> {
    this.child.kill(this.command.stopSignal);
    if (await endsWithin(this.ended, graceMs)) return 'stopped';
    this.child.kill('SIGKILL');
    await this.ended;
    return 'killed';
  }

  private closePipes(): void {
    this.child.stdout?.destroy();
    this.child.stderr?.destroy();
  }
}
