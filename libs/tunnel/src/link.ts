import { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { TunnelStream } from './tunnel-stream.js';
import { encodeFrame, Frame, FrameReader } from './wire.js';

/** How long the peer has to answer a `close`. */
const closingLimitMs = 5000;
const writeAheadBytes = 64 * 1024;
const nextFrame: Buffer = encodeFrame(Frame.next);

type Events = {
  /** Any frame but `data`, `next`, `last` and `notice`. What a listener throws ends the link. */
  control: [type: Frame, body: Buffer];
  /** Its tunnel has been closed at both ends. */
  free: [];
};

type Carried = { stream: TunnelStream; peerHasClosed: boolean; hasClosed: boolean };

/** Either end of a connection between a router and a worker. */
export class Link extends EventEmitter<Events> {
  private readonly reader = new FrameReader();
  private carried: Carried | undefined;
  private closing: NodeJS.Timeout | undefined;

  constructor(
    readonly socket: TLSSocket,
    /** The connection below the TLS, which alone can be reset. */
    private readonly tcp: Socket,
  ) {
    super();
    let cause: Error | undefined;
    socket.on('data', (chunk: Buffer) => this.read(chunk));
    socket.on('end', () => socket.destroy());
    socket.on('error', (error) => {
      cause = error;
      socket.destroy();
    });
    socket.on('close', () => this.lose(cause));
  }

  /** Begins the next tunnel. */
  carry(): TunnelStream {
    if (this.carried) throw new Error('a tunnel was opened inside another');
    const stream = new TunnelStream({
      write: (parts, beginsRequest, done) => {
        if (carried.peerHasClosed) return done();
        const frame = encodeFrame(Frame.data, parts);
        this.write(beginsRequest ? Buffer.concat([nextFrame, frame]) : frame, done);
      },
      windUp: () => this.send(Frame.last),
      notify: (notice) => this.send(Frame.notice, notice),
      end: (done) => this.write(encodeFrame(Frame.end), done),
      resume: () => this.socket.resume(),
      close: () => this.close(carried),
      reset: () => this.carried === carried && this.reset(),
    });
    const carried: Carried = { stream, peerHasClosed: false, hasClosed: false };
    this.carried = carried;
    return stream;
  }

  send(type: Frame, body?: object): void {
    if (this.socket.writable)
      this.socket.write(encodeFrame(type, body && [Buffer.from(JSON.stringify(body))]));
  }

  /** Drops what is still on its way, and the peer cannot take what it has got for the whole. */
  reset(): void {
    if (!this.socket.destroyed && !this.tcp.destroyed) this.tcp.resetAndDestroy();
    this.socket.destroy();
  }

  private write(frame: Buffer, done: () => void): void {
    const hasRoom = this.socket.writableLength + frame.length < writeAheadBytes;
    // A failure reaches the tunnel when the socket closes.
    if (this.socket.writable) this.socket.write(frame, () => hasRoom || done());
    if (hasRoom) done();
  }

  private read(chunk: Buffer): void {
    try {
      for (const [type, body] of this.reader.read(chunk)) {
        if (this.socket.destroyed) return;
        if (type === Frame.next) this.carried?.stream.onAnotherRequest();
        else if (type === Frame.last && this.carried) this.carried.stream.takesAnotherRequest = false;
        else if (type === Frame.notice) this.carried?.stream.onNotice(JSON.parse(body.toString()));
        else if (type !== Frame.data) this.emit('control', type, body);
        if (type === Frame.data || type === Frame.end || type === Frame.close) this.pass(type, body);
      }
    } catch (error) {
      this.socket.destroy(error as Error);
    }
  }

  private pass(type: Frame, body: Buffer): void {
    const { carried } = this;
    if (!carried || carried.peerHasClosed || (carried.stream.peerHasEnded && type !== Frame.close))
      throw new Error('a frame came outside its tunnel');
    if (type === Frame.data) {
      // The tunnel may end within this, and the link then has to be read on.
      if (!carried.hasClosed && !carried.stream.receive(body) && !carried.hasClosed) this.socket.pause();
      return;
    }
    if (!carried.stream.peerHasEnded) carried.stream.push(null);
    carried.stream.peerHasEnded = true;
    this.socket.resume();
    if (type === Frame.end) return;
    carried.peerHasClosed = true;
    if (carried.hasClosed) this.free();
    else carried.stream.destroyOnceRead();
  }

  private close(carried: Carried): void {
    carried.hasClosed = true;
    if (this.socket.destroyed) return;
    this.send(Frame.close);
    this.socket.resume();
    if (carried.peerHasClosed) this.free();
    else {
      const giveUp = (): unknown => (this.socket.writableLength > 0 ? this.reset() : this.socket.destroy());
      this.closing = setTimeout(giveUp, closingLimitMs).unref();
    }
  }

  private free(): void {
    clearTimeout(this.closing);
    this.carried = undefined;
    if (!this.socket.destroyed) this.emit('free');
  }

  private lose(cause: Error | undefined): void {
    clearTimeout(this.closing);
    // What came before an end is whole.
    if (this.carried?.stream.peerHasEnded) this.carried.stream.destroyOnceRead();
    else
      this.carried?.stream.destroy(
        cause ?? Object.assign(new Error('the connection was lost'), { code: 'ECONNRESET' }),
      );
  }
}
