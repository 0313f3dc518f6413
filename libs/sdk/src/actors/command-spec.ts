import type { MessageInitShape } from '@bufbuild/protobuf';
import type { CommandExit, CommandSpecSchema } from '#protocol/public';
import type { Cancellable } from '../context.js';

/** A string is read by `sh -c`. An array is a program and its arguments, and is the safe form for a user's text. */
export type CommandLine = string | string[];

export type CommandOptions = Cancellable & {
  env?: Record<string, string>;
  cwd?: string;
  /** It is killed after this long. */
  timeoutMs?: number;
  /** Default: the template's first. */
  container?: string;
};

export type Exit = {
  /** 128 plus the signal's number, if one ended it. */
  exitCode: number;
  /** Such as "SIGKILL". */
  signal?: string;
  timedOut: boolean;
};

export const specOf = (
  command: CommandLine,
  { env, cwd, timeoutMs = 0, terminal, id }: CommandOptions & { terminal?: TerminalSize; id?: string },
): MessageInitShape<typeof CommandSpecSchema> => ({
  args: typeof command === 'string' ? ['sh', '-c', command] : command,
  env,
  cwd,
  timeoutSeconds: timeoutMs / 1000,
  terminal,
  id,
});

export type TerminalSize = { rows: number; columns: number };

export const exitOf = ({ code = 0, signal, timedOut }: CommandExit): Exit => ({
  exitCode: code,
  signal: signal || undefined,
  timedOut,
});
