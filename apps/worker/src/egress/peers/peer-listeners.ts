import { isPeerAddress } from '#egress';
import type { Loopback } from '#sandbox';
import { type ListenerEvents, Listeners } from '../listeners.js';
import { overLimit } from '../proxy/refusals.js';

/** A relay has 4,096 streams, for these and all else. */
const mostListeners = 2048;

/**
 * Where one sandbox's connections to its peers are captured. None is ever closed: a program that has cached the
 * address would reach its own server instead.
 */
export class PeerListeners {
  private readonly byAddress = new Map<string, Listeners>();

  constructor(
    private readonly loopback: Loopback,
    private readonly eventsAt: (address: string) => ListenerEvents,
  ) {}

  /** Serves the listeners from before a restore or an adoption. */
  async takeOver(): Promise<void> {
    const endpoints = (await this.loopback.listeningAt()).filter(({ address }) => isPeerAddress(address));
    await Promise.all(endpoints.map(({ address, port }) => this.at(address).open([port])));
  }

  async open(address: string, ports: number[]): Promise<void> {
    const listeners = this.at(address);
    const missing = ports.filter((port) => !listeners.has(port)).length;
    if (missing > 0 && this.size + missing > mostListeners)
      throw overLimit(
        `It has looked up peers with ${mostListeners} ports in all. Call roles, not their members.`,
      );
    await listeners.open(ports);
  }

  private get size(): number {
    return [...this.byAddress.values()].reduce((sum, { size }) => sum + size, 0);
  }

  private at(address: string): Listeners {
    const listeners =
      this.byAddress.get(address) ?? new Listeners(this.loopback, address, this.eventsAt(address));
    this.byAddress.set(address, listeners);
    return listeners;
  }
}
