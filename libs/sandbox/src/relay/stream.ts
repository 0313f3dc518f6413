import { constants } from 'node:os';
import { Duplex } from 'node:stream';
import { TorporError } from '#errors';
import {
  decodeNumber,
  encodeNumber,
  type Frame,
  FrameType,
  maxDataBytes,
  minDataCost,
  violation,
  windowBytes,
} from './frames.js';

type Callback = (error?: Error | null) => void;

export type StreamKind = 'connection' | 'messages' | 'process';

export type Carrier = {
  send(type: number, payload?: Buffer, written?: () => void): void;
  forget(): void;
};

const peerCloseWaitMs = 1000;

function resetError(payload: Buffer): TorporError {
  const errno = decodeNumber(payload, 0, 1);
  const message = payload.toString('utf8', 1, 256);
  if (errno === constants.errno.ECONNREFUSED)
    return new TorporError({ code: 'UNAVAILABLE', reason: 'PORT_CLOSED', message });
  if (errno === constants.errno.EADDRINUSE)
    return new TorporError({ code: 'FAILED_PRECONDITION', reason: 'PORT_TAKEN', message });
  if (errno === constants.errno.EMFILE)
    return new TorporError({ code: 'RESOURCE_EXHAUSTED', reason: 'TOO_MANY_STREAMS', message });
  return new TorporError({ code: 'UNAVAILABLE', reason: 'STREAM_RESET', message });
}

/**
 * The host's end of one stream. Emits `opened`, and `exited` with the exit code if it leads to a process.
 * With `messages`, each chunk is one frame: a datagram, or the notice of an accepted connection.
 */
export class RelayStream extends Duplex {
  /** When bytes last passed either way, on the monotonic clock. */
  usedAt = Number.NEGATIVE_INFINITY;
  private opened = false;
  private sendCredit = 0;
  private creditOwed = 0;
  private unsent?: { bytes: Buffer; done: Callback };
  private endSent = false;
  private peerEnded = false;
  private peerReset?: Error;
  private closeTimer?: NodeJS.Timeout;

  constructor(
    readonly id: number,
    private readonly kind: StreamKind,
    private readonly carrier: Carrier,
  ) {
    // A process's stream outlives its input and output, to carry signals and the exit code.
    super({ readableObjectMode: kind === 'messages', autoDestroy: kind !== 'process' });
    // The sandbox can fail a stream at any time, which must not crash an owner that is not listening yet.
    this.on('error', () => {});
  }

  receive({ type, payload }: Frame): void {
    if (type === FrameType.reset) this.receiveReset(resetError(payload));
    else if (type === FrameType.unsupported) this.receiveUnsupported(decodeNumber(payload, 0, 1));
    else if (type === FrameType.opened) this.receiveOpened(decodeNumber(payload, 0, 4));
    else if (!this.opened) throw violation('it used a stream before opening it');
    else if (type === FrameType.data) this.receiveData(payload);
    else if (type === FrameType.credit) this.receiveCredit(decodeNumber(payload, 0, 4));
    else if (type === FrameType.end) this.receiveEnd();
    else if (type === FrameType.exited) this.emit('exited', decodeNumber(payload, 0, 1));
    else throw violation(`it sent a frame of type ${type}`);
  }

  sendControl(type: number, payload: Buffer): void {
    if (!this.destroyed) this.carrier.send(type, payload);
  }

  /**
   * Node's HTTP client calls this after a complete response. Answering the server's close with a reset
   * leaves no socket in TIME_WAIT, where thousands would pile up and be saved in the next snapshot.
   */
  destroySoon(): void {
    if (this.destroyed || this.closeTimer) return;
    this.closeTimer = setTimeout(() => this.destroy(), peerCloseWaitMs);
    this.end();
  }

  /** What has come and not been read, which stays to be read. */
  peek(): Buffer {
    if (this.readableLength === 0) return Buffer.alloc(0);
    const unread: Buffer = super.read(this.readableLength);
    this.unshift(unread);
    return unread;
  }

  override read(size?: number): unknown {
    const chunk = super.read(size);
    if (this.peerReset && this.readableLength === 0) this.destroy(this.peerReset);
    return chunk;
  }

  override _read(): void {
    if (this.creditOwed < windowBytes / 4) return;
    this.carrier.send(FrameType.credit, encodeNumber(this.creditOwed, 4));
    this.creditOwed = 0;
  }

  override _write(bytes: Buffer, _encoding: string, done: Callback): void {
    this.unsent = { bytes, done };
    this.sendUnsent();
  }

  override _final(done: Callback): void {
    if (!this.closeTimer) {
      this.carrier.send(FrameType.end);
      this.endSent = true;
    }
    done();
    if (this.closeTimer && this.peerEnded) this.destroy();
  }

  override _destroy(error: Error | null, done: Callback): void {
    clearTimeout(this.closeTimer);
    // After both ends the relay closes a connection itself, once it has written what it holds.
    const finished = this.kind === 'connection' && this.peerEnded && this.endSent;
    if (!finished && !this.peerReset) this.carrier.send(FrameType.reset);
    this.carrier.forget();
    this.unsent?.done(error ?? new Error('The stream was closed before all was written.'));
    this.unsent = undefined;
    done(error);
  }

  private sendUnsent(): void {
    if (!this.unsent) return;
    const { bytes, done } = this.unsent;
    const length = Math.min(bytes.length, maxDataBytes);
    if (length > this.sendCredit) return;
    this.unsent = undefined;
    this.sendCredit -= length;
    this.usedAt = performance.now();
    // Waiting for the pipe bounds the host's queue even if the relay grants credit and never reads.
    this.carrier.send(FrameType.data, bytes.subarray(0, length), () => {
      if (length === bytes.length || this.destroyed) done();
      else this._write(bytes.subarray(length), 'buffer', done);
    });
  }

  private receiveOpened(credit: number): void {
    if (this.opened) throw violation('it opened a stream twice');
    this.opened = true;
    this.receiveCredit(credit);
    this.emit('opened');
  }

  private receiveCredit(credit: number): void {
    this.sendCredit += credit;
    if (this.sendCredit > windowBytes) throw violation('it granted more credit than the window');
    this.sendUnsent();
  }

  private receiveData(bytes: Buffer): void {
    if (this.peerEnded || bytes.length === 0) throw violation('it sent data that is empty or past the end');
    this.creditOwed += Math.max(bytes.length, minDataCost);
    if (this.creditOwed > windowBytes) throw violation('it sent more than its credit');
    this.usedAt = performance.now();
    this.push(bytes);
  }

  private receiveEnd(): void {
    this.peerEnded = true;
    this.push(null);
    if (this.closeTimer && this.writableLength === 0) this.destroy();
  }

  private receiveReset(error: Error): void {
    this.peerReset = error;
    // What arrived before the reset is still delivered: it may be a server's whole answer.
    if (this.readableLength === 0) this.destroy(error);
  }

  private receiveUnsupported(type: number): void {
    const message = `This sandbox's relay is too old for requests of type ${type}. Boot it afresh.`;
    this.destroy(new TorporError({ code: 'UNIMPLEMENTED', reason: 'RELAY_UNSUPPORTED', message }));
  }
}
