import { watchdog } from '../../watchdog.js';
import { programFailed, programHung } from './program-failures.js';
import { type Launching, spawnProgram } from './spawner.js';

export type HostProgram = Launching & {
  /** How messages name it. */
  title: string;
  /** Without one, the caller must bound it through `signal`. */
  timeoutMs: number | undefined;
  /** While this keeps changing, the timeout starts anew. */
  progress?: () => number;
  signal?: AbortSignal;
  onStart?(): void;
};

/** Runs a program to its end, and gives what it printed. */
export async function runHostProgram({
  title,
  timeoutMs,
  progress,
  signal,
  onStart,
  ...launching
}: HostProgram): Promise<string> {
  signal?.throwIfAborted();
  const program = spawnProgram(launching, onStart);
  let stoppedFor: unknown;
  const stop = (reason: unknown): void => {
    stoppedFor ??= reason;
    program.kill();
  };
  const abort = (): void => stop(signal?.reason);
  const timer =
    timeoutMs === undefined
      ? undefined
      : watchdog(timeoutMs, () => stop(programHung(title, timeoutMs)), progress);
  signal?.addEventListener('abort', abort);
  const { output, failure } = await program.ended;
  timer?.cancel();
  signal?.removeEventListener('abort', abort);
  if (stoppedFor !== undefined) throw stoppedFor;
  if (failure !== undefined) throw programFailed(title, failure);
  return output;
}

export const makeFifos = (...paths: string[]): Promise<string> =>
  runHostProgram({ title: 'mkfifo', command: ['mkfifo', '-m', '600', ...paths], timeoutMs: 30_000 });
