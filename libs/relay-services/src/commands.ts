import { constants } from 'node:os';
import { create } from '@bufbuild/protobuf';
import { type Failure, TorporError } from '#errors';
import { type CommandInfo, CommandInfoSchema, type CommandSpec, type TerminalSize } from '#protocol';
import type { Refusal } from './channel.js';
import { type Answer, garbled, maxRequestBytes, number, string, strings } from './messages.js';

enum JobFlag {
  terminal = 1,
  background = 2,
  inputOpen = 4,
  ended = 8,
  timedOut = 16,
}

const maxDescriptionBytes = 2048;
const signals = Object.entries(constants.signals);

/** Takes a name, with or without SIG and in any case, or a number. */
export function signalNumber(name: string): number {
  const wanted = name.toUpperCase().replace(/^(SIG)?/, 'SIG');
  const found = signals.find(([known, value]) => known === wanted || String(value) === name);
  if (found) return found[1];
  const message = `There is no signal ${JSON.stringify(name)}. Name one such as SIGTERM, SIGINT or SIGKILL.`;
  throw new TorporError({ code: 'INVALID_ARGUMENT', reason: 'UNKNOWN_SIGNAL', message });
}

export const encodeSize = (size: TerminalSize | undefined): Buffer =>
  Buffer.concat([number(size?.rows ?? 0, 2), number(size?.columns ?? 0, 2)]);

export function encodeCommand({ id, args, env, cwd, terminal, timeoutSeconds }: CommandSpec): Buffer {
  const variables = { ...(terminal && { TERM: 'xterm-256color' }), ...env };
  const bytes = Buffer.concat([
    number(Math.ceil(timeoutSeconds * 1000), 6),
    string(id),
    encodeSize(terminal),
    string(cwd),
    strings(args),
    strings(Object.entries(variables).map((pair) => pair.join('='))),
  ]);
  // The rest of its message needs a few bytes.
  if (bytes.length < maxRequestBytes - 64) return bytes;
  const message =
    "The command's arguments and variables exceed 1 MiB. Pass the bulk as its input, or as a file.";
  throw new TorporError({ code: 'INVALID_ARGUMENT', reason: 'COMMAND_TOO_LARGE', message });
}

export function decodeCommand(answer: Answer, container: string): CommandInfo {
  if (answer.unread > maxDescriptionBytes) throw garbled("a command's description is too long");
  const flags = answer.number(1);
  const has = (flag: JobFlag): boolean => (flags & flag) !== 0;
  const [pid, startTime, endTime, outputBytes] = [
    answer.number(4),
    answer.time(),
    answer.time(),
    answer.bigint(),
  ];
  const [code, signal, id] = [answer.number(1), answer.number(1), `${answer.string()}`];
  const args: string[] = [];
  while (answer.unread > 0) args.push(`${answer.string()}`);
  const exit = {
    code,
    signal: signals.find(([, value]) => value === signal)?.[0] ?? (signal ? String(signal) : ''),
    timedOut: has(JobFlag.timedOut),
    time: endTime,
  };
  return create(CommandInfoSchema, {
    id,
    container,
    args,
    pid: pid | 0,
    terminal: has(JobFlag.terminal),
    background: has(JobFlag.background),
    stdinOpen: has(JobFlag.inputOpen),
    startTime,
    outputBytes,
    exit: has(JobFlag.ended) ? exit : undefined,
  });
}

function failureOf({ errno, description, step, subject }: Refusal, id: string, program: string): Failure {
  if (step === 'find the command') {
    const message = `The actor has no command "${id}". Of those that have ended, it keeps the latest 32 from the background.`;
    return { code: 'NOT_FOUND', reason: 'COMMAND_NOT_FOUND', message };
  }
  if (step === 'find the session') {
    const message = `The call lost touch with the command "${id}" for too long. If it has started, it goes on in the background.`;
    return { code: 'ABORTED', reason: 'COMMAND_DETACHED', message };
  }
  if (step === 'take the id') {
    const message = `A command "${id}" is running already. Kill it, or choose another id.`;
    return { code: 'ALREADY_EXISTS', reason: 'COMMAND_EXISTS', message };
  }
  if (step === 'keep another command') {
    const message = 'The container runs 128 commands, which is its limit. Kill one first.';
    return { code: 'RESOURCE_EXHAUSTED', reason: 'TOO_MANY_COMMANDS', message };
  }
  if (step === 'enter the working directory') {
    const message = `Cannot start in the directory ${JSON.stringify(subject)}: ${description}.`;
    return { code: 'FAILED_PRECONDITION', reason: 'BAD_WORKING_DIRECTORY', message };
  }
  const name = JSON.stringify(program.slice(0, 200));
  if (step === 'execute' && errno === 'ENOENT') {
    const hint = /\s/.test(program)
      ? 'No shell splits a command: use sh -c for that'
      : 'Check the name and the image';
    const message = `There is no program ${name} in the actor, or its interpreter is missing. ${hint}.`;
    return { code: 'NOT_FOUND', reason: 'PROGRAM_NOT_FOUND', message };
  }
  const message = `Cannot start ${name} in the actor (${step}: ${description}).`;
  return { code: 'FAILED_PRECONDITION', reason: 'PROGRAM_NOT_STARTED', message };
}

export const commandFailures =
  (id = '', program = '') =>
  (refusal: Refusal): TorporError =>
    new TorporError(failureOf(refusal, id, program));
