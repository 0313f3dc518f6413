import { spawn } from 'node:child_process';
import { TorporError } from '#errors';
import { watchdog } from '../watchdog.js';

export type HostProgram = {
  /** How messages name it. */
  title: string;
  command: string[];
  /** Without one, the caller must bound it through `signal`. */
  timeoutMs: number | undefined;
  /** While this keeps changing, the timeout starts anew. */
  progress?: () => number;
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  signal?: AbortSignal;
  /** Descriptors to hand on. Without them, what the program prints is collected. */
  stdio?: [number, number, number];
};

const maxOutputLength = 64 * 1024;

export function programFailed(title: string, printed: string): TorporError {
  // The cause comes first, and a Go stack trace may follow it.
  const why = printed.replace(/:?\s*goroutine \d+ \[.*/s, '').slice(0, 2000);
  return new TorporError({
    code: 'INTERNAL',
    reason: 'SANDBOX_RUNTIME_FAILED',
    message: `${title} failed: ${why}`,
  });
}

export const programHung = (title: string, timeoutMs: number): TorporError =>
  new TorporError({
    code: 'DEADLINE_EXCEEDED',
    reason: 'SANDBOX_RUNTIME_HUNG',
    message: `${title} hung for ${Math.round(timeoutMs / 1000)} s.`,
  });

/** Runs a program to its end in a session of its own, out of reach of the terminal's Ctrl-C. */
export function runHostProgram({
  title,
  command,
  timeoutMs,
  progress,
  cwd,
  env,
  signal,
  stdio,
}: HostProgram): Promise<string> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const [file = '', ...args] = command;
    const child = spawn(file, args, { cwd, env, detached: true, stdio: stdio ?? ['ignore', 'pipe', 'pipe'] });
    let output = '';
    for (const pipe of [child.stdout, child.stderr])
      pipe?.on('data', (text) => {
        output = (output + text).slice(0, maxOutputLength);
      });

    let failure: unknown;
    const stop = (reason: unknown): void => {
      failure ??= reason;
      child.kill('SIGKILL');
      child.stdout?.destroy();
      child.stderr?.destroy();
    };
    const abort = (): void => stop(signal?.reason);
    const timer =
      timeoutMs === undefined
        ? undefined
        : watchdog(timeoutMs, () => stop(programHung(title, timeoutMs)), progress);
    signal?.addEventListener('abort', abort);
    child.on('error', (error) => {
      failure ??= programFailed(title, error.message);
    });
    child.on('close', (code, killedBy) => {
      timer?.cancel();
      signal?.removeEventListener('abort', abort);
      if (failure === undefined && code === 0) resolve(output);
      else
        reject(
          failure ??
            programFailed(title, output.trim().slice(0, 2000) || `it ended with ${code ?? killedBy}`),
        );
    });
  });
}

export const makeFifos = (...paths: string[]): Promise<string> =>
  runHostProgram({ title: 'mkfifo', command: ['mkfifo', '-m', '600', ...paths], timeoutMs: 30_000 });
