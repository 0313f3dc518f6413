import { isIPv4 } from 'node:net';
import type { Duplex } from 'node:stream';
import { hasReason, TorporError } from '#errors';
import type { ConnectionHandler, DatagramHandler, Endpoint, Loopback } from '../driver.js';
import { decodeNumber, encodeNumber, FrameType, idBytes, maxDataBytes } from './frames.js';
import { idsOf, type SavedConnections, takeUpConnections } from './kept-connections.js';
import type { RelayLink } from './link.js';
import type { RelayStream } from './stream.js';

const ipv4Loopback = [127, 0, 0, 1];
const ipv6Loopback = [...new Array<number>(15).fill(0), 1];
const ipv4AddressBytes = 2 + 1 + 4;

const invalid = (message: string): TorporError =>
  new TorporError({ code: 'INVALID_ARGUMENT', reason: 'INVALID_ENDPOINT', message });

function encodeAddress(ip: number[], port: number): Buffer {
  if (!Number.isInteger(port) || port < 1 || port > 65535)
    throw invalid(`${port} is not a port: use 1 to 65535.`);
  return Buffer.from([...encodeNumber(port, 2), ip.length, ...ip]);
}

const keyOf = (protocol: 'tcp' | 'udp', { address, port }: Endpoint): string =>
  `${protocol} ${address}:${port}`;

/** The sandbox's loopback interface, as reached through one relay. */
export class RelayNetwork implements Loopback {
  onListenersChanged = (): void => {};
  /** Listeners from before a restore or an adoption that have no handler yet. */
  private readonly inherited = new Map<string, Promise<RelayStream>>();
  private restored = new Map<string, Duplex>();

  /** `listeners` gives the stream of each listener that the relay has, by protocol and endpoint. */
  constructor(
    private readonly link: RelayLink,
    readonly listeners: Record<string, number>,
    private readonly saved: SavedConnections = {},
  ) {}

  async connect(port: number): Promise<Duplex> {
    // A server that binds "localhost" may have got either address.
    for (const ip of [ipv4Loopback, ipv6Loopback]) {
      try {
        return await this.link.open(FrameType.dial, encodeAddress(ip, port), 'connection').opened;
      } catch (error) {
        if (!hasReason(error, 'PORT_CLOSED')) throw error;
      }
    }
    const message = `Nothing listens on port ${port} in the sandbox.`;
    throw new TorporError({ code: 'UNAVAILABLE', reason: 'PORT_CLOSED', message });
  }

  async listen(endpoint: Endpoint, handle: ConnectionHandler): Promise<void> {
    const listener = await this.openListener('tcp', endpoint);
    listener.on('data', (notice: Buffer) => {
      if (notice.length !== idBytes + ipv4AddressBytes) return;
      const id = decodeNumber(notice, 0, idBytes);
      const dialed = { address: notice.subarray(-4).join('.'), port: endpoint.port };
      this.link.attach(id, 'connection').opened.then(
        (connection) => handle(connection, dialed),
        // The stream has been reset, which is all that the program needs to know.
        () => {},
      );
    });
  }

  async listenForDatagrams(endpoint: Endpoint, handle: DatagramHandler): Promise<void> {
    const socket = await this.openListener('udp', endpoint);
    socket.on('data', (message: Buffer) =>
      handle(message.subarray(ipv4AddressBytes), (answer) => {
        const reply = Buffer.concat([message.subarray(0, ipv4AddressBytes), answer]);
        // As on any network, a datagram that does not fit is dropped.
        if (reply.length <= maxDataBytes && socket.writableLength < maxDataBytes) socket.write(reply);
      }),
    );
  }

  stopListening(endpoint: Endpoint): void {
    const key = keyOf('tcp', endpoint);
    const id = this.listeners[key];
    if (id === undefined) return;
    this.link.reset(id);
    this.inherited.delete(key);
    delete this.listeners[key];
    this.onListenersChanged();
  }

  async listeningAt(): Promise<Endpoint[]> {
    return Object.keys(this.listeners).flatMap((key) => {
      const [protocol, address = '', port] = key.split(/[ :]/);
      return protocol === 'tcp' ? { address, port: Number(port) } : [];
    });
  }

  takeSavedConnections(): Map<string, Duplex> {
    const { restored } = this;
    this.restored = new Map();
    return restored;
  }

  /** Attaches to the listeners and saved connections among the relay's open streams, and gives their ids. */
  takeUp(open: number[]): number[] {
    for (const [key, id] of Object.entries(this.listeners)) {
      if (!open.includes(id)) {
        delete this.listeners[key];
        continue;
      }
      const { opened } = this.link.attach(id, 'messages');
      // Whoever asks for the listener hears of it.
      opened.catch(() => {});
      this.inherited.set(key, opened);
    }
    this.restored = takeUpConnections(this.link, this.saved, open);
    return [...Object.values(this.listeners), ...idsOf(this.restored.values())];
  }

  private async openListener(protocol: 'tcp' | 'udp', { address, port }: Endpoint): Promise<RelayStream> {
    if (!isIPv4(address)) throw invalid(`${JSON.stringify(address)} is not an IPv4 address.`);
    const key = keyOf(protocol, { address, port });
    const inherited = this.inherited.get(key);
    this.inherited.delete(key);
    if (inherited) return inherited;
    const known = this.listeners[key];
    if (known !== undefined && this.link.has(known)) throw invalid(`There already is a listener for ${key}.`);
    const request = encodeAddress(address.split('.').map(Number), port);
    const listener = await this.link.open(
      protocol === 'tcp' ? FrameType.listen : FrameType.bind,
      request,
      'messages',
    ).opened;
    this.listeners[key] = listener.id;
    this.onListenersChanged();
    return listener;
  }
}
