import { TorporError } from '#errors';
import { answered, type Context, formatName, type Ref } from '../context.js';
import { invalidArgument } from '../failures.js';
import { bytesOf } from './bytes.js';
import { type CommandLine, type CommandOptions, type Exit, exitOf, specOf } from './command-spec.js';

export type ExecOptions = CommandOptions & {
  /** All of its input, up to 2 MiB. */
  stdin?: string | Uint8Array;
  /** Fails with a CommandError unless it exits with 0. */
  check?: boolean;
};

export type ExecResult = Exit & {
  /** The last MiB of each, read as UTF-8. */
  stdout: string;
  stderr: string;
  /** Whether the start of either is missing. */
  truncated: boolean;
};

/** The server gives the call an hour, in which it has to wake the actor too. */
const longestTimeoutMs = 55 * 60_000;
const wakingMs = 5 * 60_000;
const maxInputBytes = 2 * 1024 * 1024;

/** Its message has neither the command nor its output, which may hold secrets. */
export class CommandError extends TorporError {
  constructor(
    actor: Ref,
    readonly result: ExecResult,
  ) {
    const { exitCode, signal, timedOut } = result;
    const ending = timedOut
      ? 'ran out of time'
      : signal
        ? `was ended by ${signal}`
        : `exited with ${exitCode}`;
    super({
      code: timedOut ? 'DEADLINE_EXCEEDED' : 'FAILED_PRECONDITION',
      reason: timedOut ? 'COMMAND_TIMED_OUT' : 'COMMAND_FAILED',
      message: `The command in "${formatName(actor)}" ${ending}. Its output is in this error's "result".`,
    });
  }
}

export async function exec(
  { api }: Context,
  actor: Ref,
  command: CommandLine,
  options: ExecOptions,
): Promise<ExecResult> {
  const { container, timeoutMs = 0, check, signal } = options;
  const stdin = bytesOf(options.stdin ?? '');
  if (timeoutMs > longestTimeoutMs || stdin.length > maxInputBytes) {
    throw invalidArgument(
      'COMMAND_TOO_LARGE',
      'exec() takes a timeout of up to 55 minutes, and 2 MiB of input. Use commands.stream() or commands.start().',
    );
  }
  const request = { actor, container, command: specOf(command, options), stdin };
  const response = await api.exec.runCommand(request, {
    signal,
    timeoutMs: timeoutMs > 0 ? timeoutMs + wakingMs : undefined,
  });
  const result = {
    ...exitOf(answered(response.exit)),
    stdout: bytesOf(response.stdout).toString(),
    stderr: bytesOf(response.stderr).toString(),
    truncated: response.stdoutDroppedBytes + response.stderrDroppedBytes > 0n,
  };
  if (check && (result.exitCode !== 0 || result.timedOut)) throw new CommandError(actor, result);
  return result;
}
