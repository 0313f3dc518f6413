import { type MessageInitShape } from '@bufbuild/protobuf';
import { hasReason, messageOf, TorporError } from '#errors';
import { CommandInfoSchema, type CommandSpecSchema } from '#sdk';
import { badInput } from '../bad-input.js';
import { type Action, run } from '../commands/run.js';
import type { Session } from '../commands/session.js';
import { printMessage } from '../output/resources.js';
import { remark, say } from '../output/terminal.js';
import { Foreground } from './foreground.js';
import { terminalSize } from './keyboard.js';
import { type PlaceFlags, placeOf } from './places.js';

type ExecFlags = PlaceFlags & {
  env?: string[];
  cwd?: string;
  tty?: boolean;
  interactive?: boolean;
  stdin?: boolean;
  detach?: boolean;
  id?: string;
  follow?: boolean;
};

const callLimitMs = 600_000;
const shells = ['bash', 'sh'];

/** As shells and `timeout` have them, so that a script can tell these from the command's own. */
const exitCodeOf = (error: unknown): number =>
  hasReason(error, 'PROGRAM_NOT_FOUND') ? 127 : hasReason(error, 'PROGRAM_NOT_STARTED') ? 126 : 125;

function exitingWith(work: (session: Session<ExecFlags>, args: string[]) => Promise<number>): Action {
  const action = run<ExecFlags>(async (session, args) => {
    process.exitCode = await work(session, args);
  });
  return (...args) =>
    action(...args).catch((error: unknown) => {
      remark(`error: ${messageOf(error)}`);
      process.exitCode = exitCodeOf(error);
    });
}

function variableIn(text: string): [string, string] {
  const [, name = '', value = process.env[name]] = /^([^=]*)(?:=(.*))?$/s.exec(text) ?? [];
  if (name === '') throw badInput('A variable needs a name. Write -e NAME=VALUE.');
  if (value === undefined) throw badInput(`You have no variable ${name} to pass on. Write -e ${name}=VALUE.`);
  return [name, value];
}

const specOf = (
  args: string[],
  { env = [], cwd, tty, timeout, id }: ExecFlags,
): MessageInitShape<typeof CommandSpecSchema> => ({
  args,
  env: Object.fromEntries(env.map(variableIn)),
  cwd,
  terminal: tty ? terminalSize() : undefined,
  timeoutSeconds: (timeout ?? 0) / 1000,
  id,
});

export const exec = exitingWith(async (session, [name = '', ...args]) => {
  const { flags } = session;
  const opening = { ...placeOf(name, flags), command: specOf(args, flags) };
  if (!flags.detach) {
    const passesInput = Boolean(flags.stdin && (flags.interactive || flags.tty || !process.stdin.isTTY));
    return new Foreground(session, opening, () => passesInput).run();
  }
  const request = { ...opening, openStdin: flags.interactive };
  const { command } = await session.client.exec.startCommand(request, { timeoutMs: callLimitMs });
  if (command && session.format) await printMessage(CommandInfoSchema, command, session.format);
  else say(command?.id ?? '');
  return 0;
});

export const shell = exitingWith(async (session, [name = '']) => {
  const flags = { ...session.flags, tty: process.stdin.isTTY };
  for (const program of shells) {
    try {
      const opening = { ...placeOf(name, flags), command: specOf([program], flags) };
      return await new Foreground(session, opening, () => true).run();
    } catch (error) {
      if (!hasReason(error, 'PROGRAM_NOT_FOUND')) throw error;
    }
  }
  const message =
    'The actor has neither bash nor sh. Pack its image with one, or use "torpor exec" and "torpor cp".';
  throw new TorporError({ code: 'NOT_FOUND', reason: 'PROGRAM_NOT_FOUND', message });
});

export const attach = exitingWith((session, [name = '', id = '']) => {
  const { interactive, follow = true } = session.flags;
  return new Foreground(
    session,
    { ...placeOf(name, session.flags), id, follow },
    ({ terminal, stdinOpen }) => {
      if (interactive && !stdinOpen) remark('The input of the command is closed.');
      return follow && stdinOpen && Boolean(interactive || (terminal && process.stdin.isTTY));
    },
  ).run();
});
