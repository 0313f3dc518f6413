import { randomBytes } from 'node:crypto';
import { unlessAborted } from '#concurrency';
import { hasCode, hasReason, TorporError } from '#errors';
import type { CommandInfo, CommandSpec, ExecResponse, TerminalSize } from '#protocol';
import { Channel } from './channel.js';
import { commandFailures, decodeCommand, encodeCommand, encodeSize } from './commands.js';
import type { Door } from './door.js';
import { type Answer, garbled, number, piecesOf, string, Type } from './messages.js';
import { UnconfirmedInput } from './unconfirmed-input.js';

export type CommandEvent = Pick<ExecResponse, 'event' | 'offset'>;

enum Flag {
  terminal = 1,
  input = 2,
  owns = 4,
  reads = 8,
  follows = 16,
}

/** The relay keeps 1 MiB that is not known to be received, and then stops reading the command's output. */
const receiptBytes = 128n * 1024n;
/** A stream that is lost again and again before it has answered will not mend. */
const maxResumes = 5;
const controlD = Uint8Array.of(4);

/**
 * One caller's dealings with one command. When its stream is lost to a checkpoint or a worker's restart, it
 * goes on over another, and neither loses nor repeats a byte. It ends when its door's signal aborts.
 */
export class CommandSession {
  info!: CommandInfo;

  private readonly token = randomBytes(6);
  private readonly input = new UnconfirmedInput();
  private readonly ending = new AbortController();
  private link!: Promise<Channel>;
  private offset = 0n;
  private inputIsClosed = false;
  private size: TerminalSize | undefined;
  private explain = commandFailures();

  private constructor(private readonly door: Door) {}

  /** A command in the foreground is killed when the session ends. */
  static async start(
    door: Door,
    spec: CommandSpec,
    { foreground, stdin }: { foreground: boolean; stdin: boolean },
  ): Promise<CommandSession> {
    const id = spec.id || randomBytes(4).toString('hex');
    const flags =
      (spec.terminal ? Flag.terminal : 0) |
      (stdin ? Flag.input : 0) |
      (foreground ? Flag.owns | Flag.reads | Flag.follows : 0);
    const session = new CommandSession(door);
    session.explain = commandFailures(id, spec.args[0]);
    return session.begin(Type.start, number(flags, 1), encodeCommand({ ...spec, id }));
  }

  /** Without `output`, the session only acts on the command. */
  static async attach(
    door: Door,
    id: string,
    output?: { offset: bigint; follow: boolean },
  ): Promise<CommandSession> {
    const flags = output ? Flag.reads | (output.follow ? Flag.follows : 0) : 0;
    const session = new CommandSession(door);
    session.explain = commandFailures(id);
    session.offset = output?.offset ?? 0n;
    return session.begin(Type.attach, number(flags, 1), number(session.offset, 8), string(id));
  }

  /** Input flows only while these are being read. */
  async *events(): AsyncGenerator<CommandEvent> {
    yield { event: { case: 'started', value: this.info }, offset: this.offset };
    for (let receipt = this.offset; ; ) {
      const answer = (await this.receive()).expect(Type.output, Type.taken, Type.exited, Type.done);
      if (answer.type === Type.done) return;
      if (answer.type === Type.exited) {
        const { exit } = decodeCommand(answer, this.door.container);
        if (!exit) throw garbled('a command exited and still runs');
        yield { event: { case: 'exited', value: exit }, offset: this.offset };
        return;
      }
      if (answer.type === Type.output) yield* this.outputIn(answer);
      if (this.offset - receipt < receiptBytes) continue;
      receipt = this.offset;
      await this.send(Type.received, number(receipt, 8));
    }
  }

  /** Waits while the command is far behind. Someone must be reading `events` meanwhile. */
  async write(bytes: Uint8Array): Promise<void> {
    for (const piece of this.inputIsClosed ? [] : piecesOf(bytes)) {
      await this.input.untilThereIsRoom(this.ending.signal);
      await this.pass(piece);
    }
  }

  /** For a session without output: resolves when the command has taken it all. */
  async deliver(bytes: Uint8Array, { isLast }: { isLast: boolean }): Promise<void> {
    for (const piece of piecesOf(bytes)) {
      while (this.input.isFull) await this.receive();
      await this.pass(piece);
    }
    while (this.input.pieces.length > 0) await this.receive();
    if (isLast) await this.closeInput();
    while (this.input.pieces.length > 0) await this.receive();
  }

  async closeInput(): Promise<void> {
    if (this.info.terminal) return this.write(controlD);
    this.inputIsClosed = true;
    await this.send(Type.closeInput);
  }

  resize(size: TerminalSize): Promise<void> {
    this.size = size;
    return this.send(Type.resize, encodeSize(size));
  }

  signal(signal: number): Promise<void> {
    return this.send(Type.signal, number(signal, 1));
  }

  /** Ends the session once all that it has sent has had its effect. */
  async finish(): Promise<void> {
    const channel = await this.link;
    await channel.send(Type.leave);
    while ((await unlessAborted(channel.receive(), this.ending.signal)).type !== Type.done);
    this.end();
  }

  /** Safe to repeat. If Torpor and not the caller is the cause, a command goes on in the background. */
  end(): void {
    if (this.ending.signal.aborted) return;
    const { signal } = this.door;
    signal.removeEventListener('abort', this.onAbort);
    this.ending.abort(signal.reason);
    const spares = hasCode(signal.reason, 'UNAVAILABLE');
    this.link.then(
      (channel) => {
        if (!spares) void channel.send(Type.leave);
        channel.close();
      },
      () => {},
    );
  }

  private readonly onAbort = (): void => this.end();

  private async begin(type: Type, ...fields: Buffer[]): Promise<this> {
    const channel = new Channel(await this.door.open(), this.explain);
    this.link = Promise.resolve(channel);
    this.door.signal.addEventListener('abort', this.onAbort);
    try {
      this.door.signal.throwIfAborted();
      void channel.send(type, this.token, ...fields);
      const answer = await this.receive();
      // Otherwise the answer was lost, and the session has been resumed.
      if (!this.info) this.greet(answer);
      return this;
    } catch (error) {
      this.end();
      throw error;
    }
  }

  private greet(answer: Answer): void {
    this.info = decodeCommand(answer.expect(Type.command), this.door.container);
    if (this.offset > this.info.outputBytes) this.offset = this.info.outputBytes;
  }

  private *outputIn(answer: Answer): Generator<CommandEvent> {
    const [isStderr, offset, bytes] = [answer.number(1), answer.bigint(), answer.rest()];
    if (offset < this.offset || offset > 2n ** 62n) throw garbled('its output is out of order');
    if (offset > this.offset) yield { event: { case: 'droppedBytes', value: offset - this.offset }, offset };
    this.offset = offset + BigInt(bytes.length);
    yield { event: { case: isStderr ? 'stderr' : 'stdout', value: bytes }, offset: this.offset };
  }

  private async pass(piece: Uint8Array): Promise<void> {
    const channel = await this.link;
    this.input.add(piece);
    await channel.send(Type.input, piece);
  }

  private async send(type: Type, ...fields: Buffer[]): Promise<void> {
    await (await this.link).send(type, ...fields);
  }

  private async receive(): Promise<Answer> {
    const { signal } = this.ending;
    try {
      const answer = await unlessAborted((await this.link).receive(), signal);
      if (answer.type === Type.taken) this.input.confirm(Number(answer.bigint()));
      return answer;
    } catch (error) {
      if (signal.aborted || !hasReason(error, 'ACTOR_INTERRUPTED')) throw error;
      const resumed = this.resume();
      this.link = resumed.then(({ channel }) => channel);
      this.link.catch(() => {});
      return (await unlessAborted(resumed, signal)).taken;
    }
  }

  private async resume(): Promise<{ channel: Channel; taken: Answer }> {
    for (let attempt = 1; ; attempt++) {
      const channel = new Channel(
        await this.door.reopen().catch((cause) => this.detached(cause)),
        this.explain,
      );
      try {
        void channel.send(Type.resume, this.token, number(this.offset, 8));
        const command = await channel.receive();
        if (!this.info) this.greet(command);
        const taken = (await channel.receive()).expect(Type.taken);
        this.input.confirm(Number(taken.bigint()));
        for (const piece of this.input.pieces) void channel.send(Type.input, piece);
        if (this.inputIsClosed) void channel.send(Type.closeInput);
        if (this.size) void channel.send(Type.resize, encodeSize(this.size));
        return { channel, taken };
      } catch (error) {
        channel.destroy();
        if (attempt === maxResumes || !hasReason(error, 'ACTOR_INTERRUPTED')) throw error;
      }
    }
  }

  private detached(cause: unknown): never {
    if (!hasReason(cause, 'ACTOR_ASLEEP') || !this.info) throw cause;
    const message = `${cause.message} If its memory is saved, the command "${this.info.id}" goes on in the background.`;
    throw new TorporError({ ...cause, message, cause });
  }
}
