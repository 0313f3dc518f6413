import { Duplex } from 'node:stream';
import { present } from '#domain';

type Callback = (error?: Error | null) => void;

export type TetherEvents = {
  /** Bytes or an end have been passed on. */
  passed(direction: 'in' | 'out'): void;
  /** A write or an end waits for a stream. */
  blocked(): void;
};

/**
 * The host's end of a connection into a sandbox, which outlasts that sandbox: it can be taken off the relay's
 * stream, and put on the same stream of the restored one. Meanwhile it holds one write, and pushes back on the rest.
 */
export class Tether extends Duplex {
  private stream: Duplex | undefined;
  private blocked: ((stream: Duplex) => void) | undefined;
  private programHasEnded = false;
  private isReleased = false;
  /** What came before its stream closed is still delivered: it may be a whole answer. */
  private closesOnceRead = false;

  constructor(
    stream: Duplex,
    private readonly events: TetherEvents,
  ) {
    super();
    // Whoever uses it learns of a failure from "close".
    this.on('error', () => {});
    this.attach(stream);
  }

  /** Whether it is open both ways, with nothing on its way through it. */
  get isSlack(): boolean {
    return this.writable && !this.programHasEnded && this.writableLength + this.readableLength === 0;
  }

  get attached(): Duplex {
    return present(this.stream);
  }

  attach(stream: Duplex): void {
    if (this.destroyed) return void stream.destroy();
    if (stream.destroyed) return void this.destroy();
    const { blocked } = this;
    this.stream = stream.on('data', this.onData).on('end', this.onEnd).on('close', this.onClose).resume();
    this.blocked = undefined;
    blocked?.(stream);
  }

  /** For one that is slack. What the program sends from now on stays in the stream. */
  detach(): Duplex {
    const stream = this.stopReading();
    this.stream = undefined;
    return stream;
  }

  /** Ends here what it reads, and gives up its stream, which gets its remaining writes and stays open. */
  release(): Duplex {
    this.isReleased = true;
    const stream = this.stopReading();
    this.push(null);
    return stream;
  }

  override read(size?: number): unknown {
    const chunk = super.read(size);
    if (this.closesOnceRead && this.readableLength === 0) this.destroy();
    return chunk;
  }

  override _read(): void {
    if (!this.isReleased) this.stream?.resume();
  }

  override _write(bytes: Buffer, _encoding: string, done: Callback): void {
    // A stream that fails the write also closes, which this then does once it has been read.
    this.withStream((stream) => stream.write(bytes, () => done()));
  }

  override _final(done: Callback): void {
    if (this.isReleased) done();
    else this.withStream((stream) => stream.end(() => done()));
  }

  override _destroy(error: Error | null, done: Callback): void {
    this.blocked = undefined;
    if (!this.isReleased) this.stream?.destroy();
    done(error);
  }

  private withStream(use: (stream: Duplex) => void): void {
    if (this.stream) {
      use(this.stream);
      this.events.passed('in');
    } else {
      this.blocked = () => this.withStream(use);
      this.events.blocked();
    }
  }

  private stopReading(): Duplex {
    return this.attached.pause().off('data', this.onData).off('end', this.onEnd).off('close', this.onClose);
  }

  private readonly onData = (bytes: Buffer): void => {
    this.events.passed('out');
    if (!this.push(bytes)) this.stream?.pause();
  };

  private readonly onEnd = (): void => {
    this.programHasEnded = true;
    this.events.passed('out');
    this.push(null);
  };

  private readonly onClose = (): void => {
    // After both ends, this closes by itself once it has been read.
    if (this.programHasEnded && this.writableEnded) return;
    this.closesOnceRead = true;
    if (this.readableLength === 0) this.destroy();
  };
}
