import type { CommandInfo } from '#protocol/public';
import { answered, type Cancellable, type Context, type Ref } from '../context.js';
import { responsesOf } from '../streams.js';
import { type CommandEvent, CommandHandle, eventsOf } from './command-handle.js';
import { type CommandLine, type CommandOptions, specOf, type TerminalSize } from './command-spec.js';

export type StartOptions = CommandOptions & {
  /** Default: a random one. It is refused while a command with this id runs. */
  id?: string;
  /** Gives it a terminal, whose output all comes as stdout. */
  terminal?: TerminalSize;
  /** Leaves its input open for `write`. A terminal's always is. */
  openStdin?: boolean;
};

/** The commands of one actor. None is ever started twice by a retry. */
export class ActorCommands {
  readonly #context: Context;

  constructor(
    context: Context,
    private readonly actor: Ref,
  ) {
    this.#context = context;
  }

  /** Runs a command once the loop begins, and gives its output as it comes. Leaving the loop kills it. */
  stream(command: CommandLine, options: StartOptions = {}): AsyncGenerator<CommandEvent> {
    const { container, openStdin, signal } = options;
    const request = { actor: this.actor, container, openStdin, command: specOf(command, options) };
    const responses = responsesOf((call) => this.#context.api.exec.streamCommand(request, { signal: call }), {
      signal,
    });
    return eventsOf(this.#context, this.actor, responses);
  }

  /** Starts a command in the background, where it sleeps and wakes with its actor. */
  async start(command: CommandLine, options: StartOptions = {}): Promise<CommandHandle> {
    const { container, openStdin, signal } = options;
    const request = { actor: this.actor, container, openStdin, command: specOf(command, options) };
    const started = answered((await this.#context.api.exec.startCommand(request, { signal })).command);
    return new CommandHandle(this.#context, this.actor, started.id, started.container);
  }

  /** A handle on a command that was started earlier, by any caller. It makes no call. */
  get(id: string): CommandHandle {
    return new CommandHandle(this.#context, this.actor, id);
  }

  /** Those that run, and the latest background ones that have ended. */
  async *list({ signal }: Cancellable = {}): AsyncGenerator<CommandInfo> {
    yield* (await this.#context.api.exec.listCommands({ actor: this.actor }, { signal })).commands;
  }
}
