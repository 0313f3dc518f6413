import type { Duplex } from 'node:stream';
import { finished } from 'node:stream/promises';
import { endsWithin } from '#concurrency';
import type { Tunnel } from '#tunnel';
import { Tether } from './tether.js';

/** How long a connection must have been silent to be kept. An answer that comes sooner is not worth a sleep. */
export const quietMs = 1000;
const handOverLimitMs = 3000;

export type ConnectionEvents = {
  /** Something has passed that the program works on. */
  used(): void;
  /** Something has been written that the program must run to read. */
  written(): void;
  /** Something waits for the program, or the connection has closed. */
  disturbed(): void;
};

/** A connection of an actor that may sleep with it open. */
export abstract class Connection {
  readonly tether: Tether;
  usedAt: number = performance.now();

  constructor(
    stream: Duplex,
    protected readonly events: ConnectionEvents,
  ) {
    this.tether = new Tether(stream, {
      passed: (direction) => {
        this.passed(direction);
        if (direction === 'in') events.written();
      },
      blocked: events.disturbed,
    });
  }

  get isQuiet(): boolean {
    return this.tether.isSlack && performance.now() - this.usedAt >= quietMs;
  }

  protected abstract passed(direction: 'in' | 'out'): void;

  protected use(): void {
    this.usedAt = performance.now();
    this.events.used();
  }
}

/** One that the program has made, which leads to the egress proxy. */
export class Outbound extends Connection {
  /** Its requests under way, or 1 while it is passed through. */
  flows = 0;
  askedAt = 0;

  protected passed(direction: 'in' | 'out'): void {
    this.use();
    if (direction === 'out') this.askedAt = this.usedAt;
  }
}

/** One that a caller has made, which leads to a router. */
export class Inbound extends Connection {
  /** Whether its router can keep it. That one then says when it is used, since pings are no use. */
  isWebSocket = false;
  /** Of the latest, since a router may send one request after another. */
  requestBeganAt: number = performance.now();
  private isKeptByRouter = false;

  constructor(
    stream: Duplex,
    events: ConnectionEvents,
    private readonly tunnel: Tunnel,
  ) {
    super(stream, events);
    tunnel.onNotice(({ type }) => {
      if (type === 'kept') this.isKeptByRouter = true;
      if (type !== 'message') return;
      this.isWebSocket = true;
      this.use();
    });
  }

  /** Leaves the caller to the router, and gives the sandbox's end. Closes both if the router does not agree. */
  async handOver(ticket: { captureId: string; name: string }): Promise<Duplex | undefined> {
    this.tunnel.notify({ type: 'keep', ...ticket });
    const stream = this.tether.release();
    const isWhole = await endsWithin(finished(this.tether), handOverLimitMs).catch(() => false);
    if (isWhole && this.isKeptByRouter) return stream;
    this.tunnel.cut();
    stream.destroy();
    return undefined;
  }

  protected passed(): void {
    if (!this.isWebSocket) this.use();
  }
}
