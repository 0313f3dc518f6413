import type { AttachCommandResponse, StreamCommandResponse } from '#protocol/public';
import { api } from '../../api/client.js';
import { messageOf, reasonOf } from '../../api/failures.js';
import { isOutage, mostReconnects, pauseAfter } from '../../api/streams.js';
import type { Ref } from '../../format.js';
import { Store } from '../../store.js';

export type Screen = {
  size(): { rows: number; columns: number };
  /** Settles once the bytes are shown, which slows a program that prints faster than that. */
  show(output: Uint8Array | string): Promise<void>;
  warn(message: string): void;
};

export type ShellState =
  | { phase: 'connecting' | 'open' | 'reconnecting' | 'asleep' }
  | { phase: 'ended'; why: string; hasFailed: boolean };

type Responses = AsyncIterable<StreamCommandResponse | AttachCommandResponse>;

const programs = ['bash', 'sh'];
const mostUnsentBytes = 1024 * 1024;

/** One shell in an actor: a stream for its output, and a call for each batch of input. */
export class Shell {
  readonly state = new Store<ShellState>({ phase: 'connecting' });
  private readonly stop = new AbortController();
  private command: { actor: Ref; container: string; id: string } | undefined;
  private isInBackground = false;
  private offset = 0n;
  private unsent: number[] = [];
  private mustResize = false;
  private isSending = false;

  constructor(
    private readonly actor: Ref,
    private readonly screen: Screen,
  ) {}

  /** Starts the shell, or wakes its actor and takes it up again. */
  async connect(): Promise<void> {
    this.state.set({ phase: 'connecting' });
    for (let failures = 0; !this.stop.signal.aborted; failures++) {
      try {
        return await this.follow(this.command ? this.attach() : this.start());
      } catch (error) {
        if (this.stop.signal.aborted) return;
        if (this.state.get().phase === 'open') failures = 0;
        this.unsent = [];
        if (this.command && reasonOf(error) === 'ACTOR_ASLEEP') return this.state.set({ phase: 'asleep' });
        if (!this.command || !isOutage(error) || failures >= mostReconnects)
          return this.state.set({ phase: 'ended', why: messageOf(error), hasFailed: true });
        this.state.set({ phase: 'reconnecting' });
        await pauseAfter(failures);
      }
    }
  }

  /** What is typed while the shell cannot take it is dropped, rather than run at some later time. */
  type(bytes: Uint8Array): void {
    if (this.state.get().phase !== 'open') return;
    if (this.unsent.length + bytes.length > mostUnsentBytes) {
      this.screen.warn('That is over 1 MiB of input, and was not sent. "torpor cp" copies files.');
      return;
    }
    for (const byte of bytes) this.unsent.push(byte);
    void this.send();
  }

  resize(): void {
    this.mustResize = true;
    void this.send();
  }

  close(): void {
    const { phase } = this.state.get();
    // Leaving ends only a command in the foreground. A signal would wake an actor that sleeps.
    if (phase === 'open' && this.isInBackground)
      api.exec.signalCommand({ ...this.command, signal: 'SIGKILL' }).catch(() => {});
    if (phase !== 'ended') this.state.set({ phase: 'ended', why: 'The shell was closed.', hasFailed: false });
    this.stop.abort();
  }

  private async *start(): Responses {
    for (const program of programs) {
      try {
        const command = { args: [program], terminal: this.screen.size() };
        return yield* api.exec.streamCommand({ actor: this.actor, command }, { signal: this.stop.signal });
      } catch (error) {
        if (reasonOf(error) !== 'PROGRAM_NOT_FOUND') throw error;
      }
    }
    throw new Error('The actor has neither bash nor sh. Pack its image with one, or use "torpor exec".');
  }

  private attach(): Responses {
    return api.exec.attachCommand({ ...this.command, offset: this.offset }, { signal: this.stop.signal });
  }

  private async follow(responses: Responses): Promise<void> {
    for await (const { event, offset } of responses) {
      if (this.stop.signal.aborted) return;
      if (event.case === 'started') {
        const { id, container, background } = event.value;
        this.mustResize ||= this.command !== undefined;
        this.command = { actor: this.actor, container, id };
        this.isInBackground = background;
        this.state.set({ phase: 'open' });
        void this.send();
        continue;
      }
      if (event.case === 'stdout' || event.case === 'stderr') await this.screen.show(event.value);
      if (event.case === 'droppedBytes') await this.screen.show('\r\n[Some output is missing here.]\r\n');
      if (event.case === 'exited') {
        const { code, signal } = event.value;
        const why = signal ? `The shell was ended by ${signal}.` : `The shell exited with ${code}.`;
        this.state.set({ phase: 'ended', why, hasFailed: false });
      }
      this.offset = offset;
    }
  }

  /** One call at a time, which keeps the order. A failed one is not repeated, since it may have arrived. */
  private async send(): Promise<void> {
    if (this.isSending) return;
    this.isSending = true;
    while (this.state.get().phase === 'open' && (this.mustResize || this.unsent.length > 0)) {
      await this.sendNext().catch((error: unknown) => {
        this.unsent = [];
        if (this.state.get().phase === 'open') this.screen.warn(`Input may be lost. ${messageOf(error)}`);
      });
    }
    this.isSending = false;
  }

  private sendNext(): Promise<unknown> {
    const { signal } = this.stop;
    if (!this.mustResize)
      return api.exec.writeCommand(
        { ...this.command, stdin: Uint8Array.from(this.unsent.splice(0)) },
        { signal },
      );
    this.mustResize = false;
    return api.exec.resizeCommand({ ...this.command, size: this.screen.size() }, { signal });
  }
}
