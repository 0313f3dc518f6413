// A link is a mutual TLS connection from a router to a worker. It carries one tunnel at a time, so TCP's flow
// control is the tunnel's own, and resetting the link resets that tunnel and no other.
//
// The router sends `open`. The worker sends `accept` once the actor has accepted the connection, so after
// anything else no byte has reached the actor and a retry is safe. Once both have sent `close`, the link is free.
//
// A tunnel may carry one request after another, if its `accept` says so and until the worker sends `last`. The
// worker counts it as a request in flight all the while, so none of them can cross a suspend.

/** One that a container's relay gives. A tunnel that names one leads there, and not to its port. */
export type TunnelService = { name: 'commands' | 'files'; container: string };

export type TunnelTarget = {
  uid: string;
  epoch: number;
  port: number;
  service?: TunnelService;
  /** Leads to the connection of this name that the actor fell asleep with, and not to a new one. */
  kept?: string;
  /** Leads to no port: it answers the call of this name that the worker has made for the actor. */
  call?: string;
};

/** Agreed through ALPN. */
export const protocolName = 'torpor-tunnel/1';

export const routerUri = 'spiffe://torpor.local/router';
export const workerUri = (name: string): string => `spiffe://torpor.local/worker/${name}`;

/** Whether the URI is the certificate's one name. */
export const names = ({ subjectaltname }: { subjectaltname?: string }, uri: string): boolean =>
  subjectaltname === `URI:${uri}`;

/** A frame is its type in one byte, its length in four, and its body. */
export enum Frame {
  /** The target, as JSON. */
  open = 1,
  /** Empty, or an `Acceptance` as JSON. */
  accept,
  /** A code, reason and message, as JSON. */
  refuse,
  data,
  /** No data follows, but the sender still reads. */
  end,
  /** The sender neither writes nor reads any more of this tunnel. */
  close,
  /** The worker lives. It also shows a worker that reads nothing that its router has left. */
  ping,
  /** The router's data that follows begins another request. */
  next,
  /** The worker asks that the request under way be the last. One that crosses this is still served. */
  last,
  /** A `Notice` as JSON. It may overtake data. */
  notice = 80,
}

/** All but the first are how the two ends of a tunnel let its actor sleep under a WebSocket. */
export type Notice =
  /** From the router: this is plain TCP, whose caller may go on reading long after its `end`. */
  | { type: 'half-open' }
  /** From the router: it can keep this WebSocket, and a message has just passed. Pings and pongs are none. */
  | { type: 'message' }
  /** From the worker: keep it, and ask for it by this name when the actor runs again. The worker's `end` follows. */
  | { type: 'keep'; captureId: string; name: string }
  /** From the router: it will, so its `end` that follows is not the caller's. */
  | { type: 'kept' };

export type Acceptance = { takesMoreRequests?: boolean };

export const pingIntervalMs = 1000;
/** How long a router keeps a free link. A worker waits twice as long. */
export const idleLimitMs = 60_000;
export const handshakeLimitMs = 10_000;

/** A quiet shell would otherwise never learn that the other machine is gone, and would keep its actor awake. */
export const socketOptions = { noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000 };

const headBytes = 5;
const largestControlBytes = 16 * 1024;

export function encodeFrame(type: Frame, parts: Buffer[] = []): Buffer {
  const frame = Buffer.concat([Buffer.alloc(headBytes), ...parts]);
  frame.writeUInt32BE(frame.length - headBytes, frame.writeUInt8(type));
  return frame;
}

/** Gives data as it comes, in as many pieces as it takes, and any other frame whole. */
export class FrameReader {
  private rest: Buffer = Buffer.alloc(0);
  private dataToCome = 0;

  *read(chunk: Buffer): Generator<[Frame, Buffer]> {
    this.rest = this.rest.length > 0 ? Buffer.concat([this.rest, chunk]) : chunk;
    while (this.rest.length >= (this.dataToCome > 0 ? 1 : headBytes)) {
      if (this.dataToCome > 0) {
        const piece = this.take(this.dataToCome);
        this.dataToCome -= piece.length;
        yield [Frame.data, piece];
        continue;
      }
      const [type, length] = [this.rest.readUInt8(0), this.rest.readUInt32BE(1)];
      if (type === Frame.data) {
        this.take(headBytes);
        this.dataToCome = length;
      } else if (length > largestControlBytes) throw new Error('a frame is too long');
      else if (this.rest.length < headBytes + length) return;
      else yield [type, this.take(headBytes + length).subarray(headBytes)];
    }
  }

  private take(length: number): Buffer {
    const taken = this.rest.subarray(0, length);
    this.rest = this.rest.subarray(length);
    return taken;
  }
}
