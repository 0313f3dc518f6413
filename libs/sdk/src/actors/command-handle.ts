import { StringDecoder } from 'node:string_decoder';
import type { AttachCommandResponse } from '#protocol/public';
import type { Cancellable, Context, Ref } from '../context.js';
import { answered } from '../context.js';
import { resuming } from '../streams.js';
import { bytesOf, piecesOf } from './bytes.js';
import { type Exit, exitOf, type TerminalSize } from './command-spec.js';

/** `offset` is how far the output has come, for `output({ offset })`. */
export type CommandEvent = { offset: number } & (
  | { type: 'start'; command: CommandHandle }
  /** `text` is `data` read as UTF-8, with no character cut in two. */
  | { type: 'stdout' | 'stderr'; data: Buffer; text: string }
  /** So much output is missing here, since nobody was there to take it. */
  | { type: 'dropped'; bytes: number }
  | ({ type: 'exit' } & Exit)
);

export type OutputOptions = Cancellable & {
  /** Leaves out the output before this. */
  offset?: number;
  /** False: ends after the output that there is now. */
  follow?: boolean;
};

type Response = Pick<AttachCommandResponse, 'event' | 'offset'>;

const pastTheEnd = Number.MAX_SAFE_INTEGER;

export async function* eventsOf(
  context: Context,
  actor: Ref,
  responses: AsyncIterable<Response>,
): AsyncGenerator<CommandEvent> {
  const decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
  let hasStarted = false;
  for await (const response of responses) {
    const [{ event }, offset] = [response, Number(response.offset)];
    switch (event.case) {
      case 'started': {
        const { id, container } = event.value;
        if (!hasStarted)
          yield { type: 'start', offset, command: new CommandHandle(context, actor, id, container) };
        hasStarted = true;
        break;
      }
      case 'stdout':
      case 'stderr': {
        const data = bytesOf(event.value);
        yield { type: event.case, offset, data, text: decoders[event.case].write(data) };
        break;
      }
      case 'droppedBytes':
        yield { type: 'dropped', offset, bytes: Number(event.value) };
        break;
      case 'exited':
        yield { type: 'exit', offset, ...exitOf(event.value) };
        return;
    }
  }
}

/** A command in an actor, by its id. */
export class CommandHandle {
  readonly #context: Context;

  constructor(
    context: Context,
    readonly actor: Ref,
    readonly id: string,
    readonly container?: string,
  ) {
    this.#context = context;
  }

  /** Its kept output, then what follows, then its exit. Leaving the loop leaves it running. */
  output({ offset = 0, follow = true, signal }: OutputOptions = {}): AsyncGenerator<CommandEvent> {
    const { api, reconnectMs } = this.#context;
    const request = { ...this.target, noFollow: !follow };
    async function* attach(
      from: bigint | undefined,
      call: AbortSignal,
    ): AsyncGenerator<Response & { cursor: bigint }> {
      const responses = api.exec.attachCommand(
        { ...request, offset: from ?? BigInt(offset) },
        { signal: call },
      );
      for await (const response of responses) yield { ...response, cursor: response.offset };
    }
    const responses = resuming(attach, { patienceMs: reconnectMs, hasHeartbeat: false, signal });
    return eventsOf(this.#context, this.actor, responses);
  }

  /** Waits for its end, and keeps the actor awake meanwhile. */
  async wait({ signal }: Cancellable = {}): Promise<Exit> {
    let exit: Exit | undefined;
    for await (const event of this.output({ offset: pastTheEnd, signal })) {
      if (event.type === 'exit')
        exit = { exitCode: event.exitCode, signal: event.signal, timedOut: event.timedOut };
    }
    return answered(exit);
  }

  /** Returns once the command has taken the input. */
  async write(data: string | Uint8Array, { signal }: Cancellable = {}): Promise<void> {
    for (const stdin of piecesOf(data))
      await this.#context.api.exec.writeCommand({ ...this.target, stdin }, { signal });
  }

  async closeStdin({ signal }: Cancellable = {}): Promise<void> {
    await this.#context.api.exec.writeCommand({ ...this.target, closeStdin: true }, { signal });
  }

  async resize(size: TerminalSize, { signal }: Cancellable = {}): Promise<void> {
    await this.#context.api.exec.resizeCommand({ ...this.target, size }, { signal });
  }

  /** Signals its process group. It does nothing to a command that has ended. */
  async kill(name: NodeJS.Signals = 'SIGTERM', { signal }: Cancellable = {}): Promise<void> {
    await this.#context.api.exec.signalCommand({ ...this.target, signal: name }, { signal });
  }

  private get target(): { actor: Ref; id: string; container?: string } {
    return { actor: this.actor, id: this.id, container: this.container };
  }
}
