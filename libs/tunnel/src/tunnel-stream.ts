import { Duplex } from 'node:stream';
import type { Notice } from './wire.js';

/** What a tunnel needs of its link. */
type Carrier = {
  write(parts: Buffer[], beginsRequest: boolean, done: () => void): void;
  windUp(): void;
  notify(notice: Notice): void;
  end(done: () => void): void;
  resume(): void;
  close(): void;
  reset(): void;
};

/** Either end of a tunnel, with as much of a socket's manners as Node's HTTP clients need. */
export class TunnelStream extends Duplex {
  /** At the router: whether the worker lets it carry a further request. */
  takesAnotherRequest = false;
  /** When bytes last came, on the monotonic clock. 0 before the first. */
  receivedAt = 0;
  /** Known before the end has been read. */
  peerHasEnded = false;
  /** At the worker: called when a request begins that is not the first. */
  onAnotherRequest = (): void => {};
  onNotice = (_notice: Notice): void => {};
  private beginsRequest = false;
  private silence: NodeJS.Timeout | undefined;

  constructor(private readonly carrier: Carrier) {
    super({ highWaterMark: 64 * 1024 });
    // Whoever uses it hears of its errors too; this covers the moments when nobody does.
    this.on('error', () => {});
  }

  /** Calls back if nothing passes either way for that long. 0 lifts the limit. */
  setTimeout(limitMs: number, onSilence = (): void => void this.emit('timeout')): this {
    clearTimeout(this.silence);
    this.silence = limitMs > 0 && !this.destroyed ? setTimeout(onSilence, limitMs).unref() : undefined;
    return this;
  }

  /** The worker hears of it with the next bytes. */
  beginAnotherRequest(): void {
    this.beginsRequest = true;
  }

  /** Asks the router to begin no further request. */
  windUp(): void {
    if (!this.destroyed) this.carrier.windUp();
  }

  notify(notice: Notice): void {
    if (!this.destroyed) this.carrier.notify(notice);
  }

  /** Destroys it once all that was written has been sent. */
  destroySoon(): void {
    if (this.writable) this.end();
    if (this.writableFinished) this.destroy();
    else this.once('finish', () => this.destroy());
  }

  destroyOnceRead(): void {
    if (this.readableEnded) this.destroy();
    else this.once('end', () => process.nextTick(() => this.destroy()));
  }

  /** Ends one that may hold unread bytes, behind which an ordinary close would wait unnoticed. */
  abandon(): void {
    if (this.writable) this.carrier.reset();
    this.destroy();
  }

  /** False if it wants no more for now. */
  receive(bytes: Buffer): boolean {
    this.silence?.refresh();
    this.receivedAt = performance.now();
    return this.push(bytes);
  }

  override _read(): void {
    this.carrier.resume();
  }

  override _writev(writes: { chunk: Buffer }[], done: () => void): void {
    this.silence?.refresh();
    const { beginsRequest } = this;
    this.beginsRequest = false;
    this.carrier.write(
      writes.map(({ chunk }) => chunk),
      beginsRequest,
      done,
    );
  }

  override _final(done: () => void): void {
    this.carrier.end(done);
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    clearTimeout(this.silence);
    this.silence = undefined;
    this.takesAnotherRequest = false;
    if (error) this.carrier.reset();
    else this.carrier.close();
    done(error);
  }
}
