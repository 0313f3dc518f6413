import { connect as connectTcp } from 'node:net';
import { connect, type SecureContext } from 'node:tls';
import { Link } from './link.js';
import { handshakeLimitMs, idleLimitMs, names, protocolName, socketOptions, workerUri } from './wire.js';

/** A crowd of requests mostly takes turns on the links that there are, which is cheaper than a handshake each. */
const handshakesAtOnce = 16;
const mostFreeLinks = 256;
/** An older link takes no further tunnel, so that both certificates are checked again. */
const reuseLimitMs = 10 * 60_000;

type Waiter = { resolve(link: Link): void; reject(error: unknown): void };

/** A router's links to one worker at one address. */
export class WorkerLinks {
  private readonly all = new Set<Link>();
  /** The last to be freed is taken first, so that those of a past crowd run out. */
  private readonly free: Link[] = [];
  private readonly waiters = new Set<Waiter>();
  private handshakes = 0;

  constructor(
    private readonly worker: string,
    private readonly address: string,
    private readonly context: () => SecureContext,
    private readonly onEmpty: () => void,
  ) {}

  async take(signal: AbortSignal): Promise<Link> {
    signal.throwIfAborted();
    for (let link = this.free.pop(); link; link = this.free.pop()) {
      link.socket.setTimeout(0);
      if (!link.socket.destroyed) return link;
    }
    const waiter = {} as Waiter;
    const abort = (): void => {
      this.waiters.delete(waiter);
      waiter.reject(signal.reason);
    };
    signal.addEventListener('abort', abort);
    return new Promise<Link>((resolve, reject) => {
      this.waiters.add(Object.assign(waiter, { resolve, reject }));
      this.connectEnough();
    }).finally(() => {
      this.waiters.delete(waiter);
      signal.removeEventListener('abort', abort);
    });
  }

  dropFree(): void {
    for (const link of this.free.splice(0)) link.socket.destroy();
  }

  close(): void {
    this.refuseWaiters(new Error('the router is stopping'));
    for (const link of this.all) link.socket.destroy();
  }

  private connectEnough(): void {
    try {
      while (this.handshakes < Math.min(this.waiters.size, handshakesAtOnce)) this.connect();
    } catch (error) {
      // The certificate has expired, perhaps while these waited.
      this.refuseWaiters(error);
      if (this.all.size === 0) this.onEmpty();
    }
  }

  private connect(): void {
    const { hostname, port } = new URL(`tcp://${this.address}`);
    const secureContext = this.context();
    const tcp = connectTcp({ host: hostname.replace(/^\[|\]$/g, ''), port: Number(port), ...socketOptions });
    const socket = connect({
      socket: tcp,
      secureContext,
      ALPNProtocols: [protocolName],
      checkServerIdentity: (_host, certificate) =>
        names(certificate, workerUri(this.worker))
          ? undefined
          : new Error(`what answers at ${this.address} is not the worker "${this.worker}"`),
    });
    const link = new Link(socket, tcp);
    const reusableUntil = performance.now() + reuseLimitMs;
    const limit = setTimeout(() => socket.destroy(new Error('it does not answer')), handshakeLimitMs);
    let isConnected = false;
    let cause = new Error('it closed the connection');
    this.all.add(link);
    this.handshakes++;

    link.on('free', () => (performance.now() < reusableUntil ? this.offer(link) : socket.destroy()));
    socket.on('timeout', () => socket.destroy());
    socket.on('error', (error) => {
      cause = error;
    });
    socket.once('secureConnect', () => {
      clearTimeout(limit);
      isConnected = true;
      this.handshakes--;
      this.offer(link);
      this.connectEnough();
    });
    socket.once('close', () => {
      clearTimeout(limit);
      this.all.delete(link);
      if (this.free.includes(link)) this.free.splice(this.free.indexOf(link), 1);
      if (!isConnected) {
        this.handshakes--;
        this.refuseWaiters(cause);
      }
      if (this.all.size === 0) this.onEmpty();
    });
  }

  private offer(link: Link): void {
    const [waiter] = this.waiters;
    if (waiter) {
      this.waiters.delete(waiter);
      waiter.resolve(link);
    } else if (this.free.length < mostFreeLinks) {
      link.socket.setTimeout(idleLimitMs);
      this.free.push(link);
    } else link.socket.destroy();
  }

  private refuseWaiters(cause: unknown): void {
    for (const waiter of this.waiters) waiter.reject(cause);
    this.waiters.clear();
  }
}
