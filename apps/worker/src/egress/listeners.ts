import type { Duplex } from 'node:stream';
import type { Rule } from '#egress';
import { hasReason } from '#errors';
import type { Loopback } from '#sandbox';

/** Listened on whatever the rules say, so that a denial can be explained. */
export const webPorts = [80, 443];

/** What stands for "all ports", since each port takes a socket in the sandbox and in its snapshots. */
const usualPorts = [
  ...[81, 465, 636, 853, 993, 995, 2376, 3000, 4317, 4318, 4443, 5000, 5001, 5432, 5671, 6379, 6380, 6443],
  ...[
    8000, 8001, 8008, 8080, 8081, 8088, 8443, 8883, 8888, 9000, 9090, 9093, 9200, 9443, 11434, 27017, 50051,
  ],
];

const mostListeners = 512;

export const portsOf = (rules: Rule[]): number[] => [
  ...new Set(rules.flatMap(({ ports }) => (ports === 'all' ? [...webPorts, ...usualPorts] : ports))),
];

export type ListenerEvents = {
  connection(stream: Duplex, port: number): void;
  portTaken(port: number): void;
};

/** The ports of one address on which a sandbox's outbound connections are captured. */
export class Listeners {
  private readonly ports = new Map<number, Promise<void>>();

  constructor(
    private readonly loopback: Loopback,
    private readonly address: string,
    private readonly events: ListenerEvents,
  ) {}

  get size(): number {
    return this.ports.size;
  }

  has(port: number): boolean {
    return this.ports.has(port);
  }

  /** Serves the listeners from before a restore or an adoption. Gives whether there were any. */
  async takeOver(): Promise<boolean> {
    const ports = (await this.loopback.listeningAt()).flatMap(({ address, port }) =>
      address === this.address ? port : [],
    );
    await this.open(ports);
    return ports.length > 0;
  }

  /** A port that a program holds for itself is passed over, and tried again at the next call. */
  async open(ports: number[]): Promise<void> {
    await Promise.all(ports.map((port) => this.ports.get(port) ?? this.listen(port)));
  }

  async keepOnly(ports: number[]): Promise<void> {
    for (const [port, listening] of [...this.ports]) {
      if (ports.includes(port)) continue;
      await listening;
      this.ports.delete(port);
      this.loopback.stopListening({ address: this.address, port });
    }
    await this.open(ports);
  }

  private listen(port: number): Promise<void> | undefined {
    if (this.ports.size >= mostListeners) return undefined;
    const listening = this.loopback
      .listen({ address: this.address, port }, (stream) => this.events.connection(stream, port))
      .catch((error: unknown) => {
        this.ports.delete(port);
        if (!hasReason(error, 'PORT_TAKEN')) throw error;
        this.events.portTaken(port);
      });
    this.ports.set(port, listening);
    return listening;
  }
}
