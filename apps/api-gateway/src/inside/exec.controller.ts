import { Controller } from '@nestjs/common';
import { present } from '#domain';
import { hasReason, TorporError } from '#errors';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { type CommandEvent, CommandSession, listCommands, signalNumber } from '#relay-services';
import { currentCall } from '../access/current-call.js';
import { Doors, type Place } from './doors.js';
import { LastBytes } from './last-bytes.js';
import { firstMustName, withFirst } from './streamed-requests.js';

type Target = Place & { id: string };

const methods = pb.ExecService.method;
const maxOutputBytes = 1024 * 1024;
const defaultRunSeconds = 300;

/** A session ends with its call, so none of these has to end one. */
@Controller()
export class ExecController {
  constructor(private readonly doors: Doors) {}

  @Handles(methods.exec)
  async *exec(requests: AsyncGenerator<pb.ExecRequest>): AsyncGenerator<CommandEvent> {
    const stream = present(currentCall().stream);
    const [first, all] = await withFirst(requests);
    const { command, offset } = first;
    if (Boolean(command) === Boolean(first.id)) throw firstMustName('either a command or an id');
    const session = command
      ? await this.start(first, command, { foreground: true, stdin: true })
      : await this.attach(first, { offset, follow: true });
    passOn(all, session, { ownsInput: command !== undefined }).catch((error: unknown) => {
      // Any other failure is the session's, which its events tell of.
      if (error instanceof TorporError && error.code === 'INVALID_ARGUMENT') stream.abort(error);
    });
    yield* session.events();
  }

  @Handles(methods.runCommand)
  async run(request: pb.RunCommandRequest): Promise<Reply<typeof methods.runCommand>> {
    const command = present(request.command);
    const bounded = { ...command, timeoutSeconds: command.timeoutSeconds || defaultRunSeconds };
    const session = await this.start(request, bounded, { foreground: true, stdin: true });
    session
      .write(request.stdin)
      .then(() => session.closeInput())
      .catch(() => {});
    const limit = request.maxOutputBytes || maxOutputBytes;
    const outputs = { stdout: new LastBytes(limit), stderr: new LastBytes(limit) };
    let exit: pb.CommandExit | undefined;
    for await (const { event } of session.events()) {
      if (event.case === 'stdout' || event.case === 'stderr') outputs[event.case].append(event.value);
      if (event.case === 'exited') exit = event.value;
    }
    return {
      exit,
      stdout: outputs.stdout.bytes,
      stderr: outputs.stderr.bytes,
      stdoutDroppedBytes: outputs.stdout.dropped,
      stderrDroppedBytes: outputs.stderr.dropped,
    };
  }

  @Handles(methods.streamCommand)
  async *stream(request: pb.StreamCommandRequest): AsyncGenerator<CommandEvent> {
    const options = { foreground: true, stdin: request.openStdin };
    yield* (await this.start(request, present(request.command), options)).events();
  }

  @Handles(methods.startCommand)
  async startInBackground(request: pb.StartCommandRequest): Promise<Reply<typeof methods.startCommand>> {
    const options = { foreground: false, stdin: request.openStdin };
    return { command: (await this.start(request, present(request.command), options)).info };
  }

  @Handles(methods.listCommands)
  async list(request: pb.ListCommandsRequest): Promise<Reply<typeof methods.listCommands>> {
    const doors = await this.doors.each('commands', request);
    return { commands: (await Promise.all(doors.map(listCommands))).flat() };
  }

  @Handles(methods.attachCommand)
  async *follow(request: pb.AttachCommandRequest): AsyncGenerator<CommandEvent> {
    yield* (await this.attach(request, { offset: request.offset, follow: !request.noFollow })).events();
  }

  @Handles(methods.writeCommand)
  async write(request: pb.WriteCommandRequest): Promise<Reply<typeof methods.writeCommand>> {
    const session = await this.attach(request);
    if (request.stdin.length > 0 && !session.info.stdinOpen) throw inputClosed(session.info);
    await session.deliver(request.stdin, { isLast: request.closeStdin });
    await session.finish();
    return {};
  }

  @Handles(methods.resizeCommand)
  async resize(request: pb.ResizeCommandRequest): Promise<Reply<typeof methods.resizeCommand>> {
    const session = await this.attach(request);
    if (!session.info.terminal) throw noTerminal(session.info);
    await session.resize(present(request.size));
    await session.finish();
    return {};
  }

  @Handles(methods.signalCommand)
  async signal(request: pb.SignalCommandRequest): Promise<Reply<typeof methods.signalCommand>> {
    const signal = signalNumber(request.signal);
    const session = await this.attach(request);
    await session.signal(signal);
    await session.finish();
    return {};
  }

  private async start(
    place: Place,
    command: pb.CommandSpec,
    options: { foreground: boolean; stdin: boolean },
  ): Promise<CommandSession> {
    return CommandSession.start(await this.doors.one('commands', place), command, options);
  }

  private async attach(
    target: Target,
    output?: { offset: bigint; follow: boolean },
  ): Promise<CommandSession> {
    const doors = await this.doors.each('commands', target);
    for (const door of doors.slice(0, -1)) {
      try {
        return await CommandSession.attach(door, target.id, output);
      } catch (error) {
        if (!hasReason(error, 'COMMAND_NOT_FOUND')) throw error;
      }
    }
    return CommandSession.attach(present(doors.at(-1)), target.id, output);
  }
}

async function passOn(
  requests: AsyncIterable<pb.ExecRequest>,
  session: CommandSession,
  { ownsInput }: { ownsInput: boolean },
): Promise<void> {
  let closesInput = ownsInput;
  for await (const { stdin, closeStdin, resize, signal } of requests) {
    if (resize) await session.resize(resize);
    await session.write(stdin);
    if (closeStdin) await session.closeInput();
    if (closeStdin) closesInput = false;
    if (signal) await session.signal(signalNumber(signal));
  }
  if (closesInput) await session.closeInput();
}

const inputClosed = ({ id, exit }: pb.CommandInfo): TorporError =>
  new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: exit ? 'COMMAND_ENDED' : 'STDIN_CLOSED',
    message: exit
      ? `The command "${id}" has ended.`
      : `The input of the command "${id}" is closed. Start one with open_stdin to write to it.`,
  });

const noTerminal = ({ id }: pb.CommandInfo): TorporError =>
  new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'NO_TERMINAL',
    message: `The command "${id}" has no terminal to resize.`,
  });
