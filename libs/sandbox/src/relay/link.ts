import { randomBytes } from 'node:crypto';
import type { Readable, Writable } from 'node:stream';
import { TorporError } from '#errors';
import { watchdog } from '../watchdog.js';
import {
  decodeNumber,
  encodeFrame,
  type Frame,
  FrameParser,
  FrameType,
  idBytes,
  maxStreams,
  padding,
  protocolVersion,
  violation,
} from './frames.js';
import { RelayStream, type StreamKind } from './stream.js';

const answerTimeoutMs = 30_000;
const maxQueuedFrames = 16 * maxStreams;
const nonceBytes = 8;
const empty: Buffer = Buffer.alloc(0);

const silence = (): TorporError =>
  new TorporError({
    code: 'DEADLINE_EXCEEDED',
    reason: 'SANDBOX_UNRESPONSIVE',
    message: `The sandbox did not answer within ${answerTimeoutMs / 1000} s: it is frozen or overloaded.`,
  });

export const sandboxGone = (message: string): TorporError =>
  new TorporError({ code: 'UNAVAILABLE', reason: 'SANDBOX_GONE', message });

/** A stream that was asked for, and the relay's answer. */
export type Opening = { stream: RelayStream; opened: Promise<RelayStream> };

/** Multiplexes streams to one relay, and trusts nothing that it sends. */
export class RelayLink {
  /** Resolves with the reason once the link is of no more use. */
  readonly closed: Promise<Error>;
  private announceClosed!: (reason: Error) => void;
  private closeReason?: Error;
  private readonly streams = new Map<number, RelayStream>();
  private readonly parser = new FrameParser();
  /** Until the first greeting, the pipes may hold what passed between the relay and an earlier host. */
  private isInStep: boolean;
  private nextId = 1;
  private queuedFrames = 0;
  /** While the relay is held: the writes that wait for `run`. */
  private heldWrites?: (() => void)[];
  private greeting?: { nonce: Buffer; resolve(payload: Buffer): void; reject(error: Error): void };

  constructor(
    private readonly fromRelay: Readable,
    private readonly toRelay: Writable,
    { inherited } = { inherited: false },
  ) {
    this.isInStep = !inherited;
    this.closed = new Promise((resolve) => {
      this.announceClosed = resolve;
    });
    fromRelay.on('data', (chunk: Buffer) => {
      try {
        if (this.isInStep) for (const frame of this.parser.parse(chunk)) this.receive(frame);
      } catch (error) {
        this.close(error as Error);
      }
    });
    fromRelay.on('end', () => this.close(sandboxGone('The sandbox stopped.')));
    for (const pipe of [fromRelay, toRelay]) pipe.on('error', (error) => this.close(error));
  }

  /**
   * Greets the relay, after which both pipes are empty and stay so until `run`.
   * Resolves with the ids of the streams that the relay has open.
   */
  async hold(): Promise<number[]> {
    if (this.closeReason) throw this.closeReason;
    const timer = watchdog(answerTimeoutMs, () => this.greeting?.reject(silence()));
    const hello = await new Promise<Buffer>((resolve, reject) => {
      this.greeting = { nonce: randomBytes(nonceBytes), resolve, reject };
      if (!this.isInStep) this.fallInStep(this.greeting.nonce);
      this.releaseWrites();
      this.send(FrameType.hello, 0, this.greeting.nonce);
      this.heldWrites = [];
    }).finally(timer.cancel);

    const version = decodeNumber(hello, 0, 2);
    if (version > protocolVersion)
      throw violation(`it speaks version ${version}, which needs a newer Torpor`);
    const nextId = decodeNumber(hello, 2, idBytes);
    if (nextId % 2 === 0 || nextId > 2 ** 47) throw violation('its next stream id is out of range');
    this.nextId = Math.max(this.nextId, nextId);
    const open: number[] = [];
    for (let at = 2 + idBytes; at < hello.length; at += idBytes) open.push(decodeNumber(hello, at, idBytes));
    return open;
  }

  run(): void {
    if (!this.heldWrites) return;
    this.releaseWrites();
    this.send(FrameType.run, 0);
  }

  /** Sends a request that opens a stream. */
  open(type: number, request: Buffer, kind: StreamKind): Opening {
    const id = this.nextId;
    this.nextId += type === FrameType.spawn ? 4 : 2;
    return this.request({ type, id, payload: request }, kind);
  }

  /** Keeps the ids of one process, for an `openReserved` that other streams may come before. */
  reserveProcess(): number {
    this.nextId += 4;
    return this.nextId - 4;
  }

  openReserved(id: number, request: Buffer): Opening {
    return this.request({ type: FrameType.spawn, id, payload: request }, 'process');
  }

  /** Takes up a stream that the relay already has. */
  attach(id: number, kind: StreamKind): Opening {
    return this.request({ type: FrameType.attach, id, payload: empty }, kind);
  }

  has(id: number): boolean {
    return this.streams.has(id);
  }

  reset(id: number, error?: Error): void {
    const stream = this.streams.get(id);
    if (stream) stream.destroy(error);
    else this.send(FrameType.reset, id);
  }

  resetAllBut(kept: number[], error: Error): void {
    for (const id of this.streams.keys()) if (!kept.includes(id)) this.reset(id, error);
  }

  close(reason: Error): void {
    if (this.closeReason) return;
    this.closeReason = reason;
    this.announceClosed(reason);
    this.greeting?.reject(reason);
    this.resetAllBut([], reason);
    this.fromRelay.destroy();
    this.toRelay.destroy();
  }

  private fallInStep(nonce: Buffer): void {
    this.toRelay.write(padding());
    this.parser.skipTo(nonce);
    this.isInStep = true;
  }

  private request({ type, id, payload }: Frame, kind: StreamKind): Opening {
    const stream = new RelayStream(id, kind, {
      send: (frameType, bytes, written) => this.send(frameType, id, bytes, written),
      forget: () => this.streams.delete(id),
    });
    const timer = setTimeout(() => stream.destroy(silence()), answerTimeoutMs);
    const opened = new Promise<RelayStream>((resolve, reject) => {
      stream.once('opened', () => resolve(stream));
      stream.once('close', () =>
        reject(stream.errored ?? sandboxGone('The stream closed before it opened.')),
      );
    }).finally(() => clearTimeout(timer));

    if (this.streams.has(id)) this.close(violation('it reused a stream id'));
    if (this.closeReason) {
      stream.destroy(this.closeReason);
    } else if (this.streams.size >= maxStreams) {
      const message = `The sandbox already has ${maxStreams} streams open. Close some first.`;
      stream.destroy(new TorporError({ code: 'RESOURCE_EXHAUSTED', reason: 'TOO_MANY_STREAMS', message }));
    } else {
      this.streams.set(id, stream);
      this.send(type, id, payload);
    }
    return { stream, opened };
  }

  private send(type: number, id: number, payload = empty, written?: () => void): void {
    if (this.closeReason) return;
    if (++this.queuedFrames > maxQueuedFrames) this.close(violation('it stopped reading'));
    const frame = encodeFrame({ type, id, payload });
    if (this.heldWrites) this.heldWrites.push(() => this.write(frame, written));
    else this.write(frame, written);
  }

  private releaseWrites(): void {
    const writes = this.heldWrites ?? [];
    this.heldWrites = undefined;
    for (const write of writes) write();
  }

  private write(frame: Buffer, written?: () => void): void {
    // The frames of one turn of the event loop go out in one write, since each wakes the sandbox.
    if (!this.toRelay.writableCorked) {
      this.toRelay.cork();
      setImmediate(() => this.toRelay.uncork());
    }
    this.toRelay.write(frame, () => {
      this.queuedFrames--;
      written?.();
    });
  }

  private receive(frame: Frame): void {
    // A frame for an unknown stream crossed our reset; an unknown nonce answers a greeting given up on.
    if (frame.type !== FrameType.hello) this.streams.get(frame.id)?.receive(frame);
    else if (this.greeting?.nonce.equals(frame.payload.subarray(0, nonceBytes)))
      this.greeting.resolve(frame.payload.subarray(nonceBytes));
  }
}
