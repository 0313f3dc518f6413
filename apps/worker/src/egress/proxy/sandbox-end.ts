import { Duplex } from 'node:stream';

type Callback = (error?: Error | null) => void;

/** How long a program gets to read the last of a connection that has ended in good order. */
const lingerMs = 60_000;

/**
 * The proxy's end of a connection from the sandbox. TLS and HTTP keep their state on this side of it, and
 * never see the relay's stream.
 */
export class SandboxEnd extends Duplex {
  constructor(private readonly stream: Duplex) {
    super();
    // The sandbox can fail it at any time. Whoever uses it learns of that from "close".
    this.on('error', () => {});
    stream.on('data', (bytes: Buffer) => this.destroyed || this.push(bytes) || stream.pause());
    stream.on('end', () => this.push(null));
    stream.on('close', () => (stream.readableEnded && this.writableEnded) || this.destroy());
  }

  /** Waits until `find` makes something of the first bytes, and leaves them to be read again. */
  peek<Found>(limitBytes: number, find: (bytes: Buffer) => Found | undefined): Promise<Found> {
    return new Promise((resolve, reject) => {
      let bytes = Buffer.alloc(0);
      const giveUp = (error: unknown = new Error('The connection ended early.')): void => {
        this.off('data', look);
        reject(error);
      };
      const look = (more: Buffer): void => {
        bytes = Buffer.concat([bytes, more]);
        try {
          const found = find(bytes.subarray(0, limitBytes));
          if (found === undefined) {
            if (bytes.length >= limitBytes) giveUp();
            return;
          }
          this.pause().off('data', look).off('end', giveUp).off('close', giveUp).unshift(bytes);
          resolve(found);
        } catch (error) {
          giveUp(error);
        }
      };
      this.on('data', look).once('end', giveUp).once('close', giveUp);
    });
  }

  override _read(): void {
    this.stream.resume();
  }

  override _write(bytes: Buffer, _encoding: string, done: Callback): void {
    this.stream.write(bytes, done);
  }

  override _final(done: Callback): void {
    this.stream.end(done);
  }

  /** Destroying the stream resets it, which would drop what the program has yet to read. */
  override _destroy(error: Error | null, done: Callback): void {
    if (this.stream.writableEnded && !this.stream.destroyed) {
      const timer = setTimeout(() => this.stream.destroy(), lingerMs).unref();
      this.stream.once('close', () => clearTimeout(timer)).resume();
    } else {
      this.stream.destroy();
    }
    done(error);
  }
}
