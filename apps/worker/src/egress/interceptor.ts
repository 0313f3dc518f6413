import type { Duplex } from 'node:stream';
import { isInPeerDomain, mayNamePeer } from '#egress';
import { hasCode, TorporError } from '#errors';
import type { Endpoint, Loopback } from '#sandbox';
import type { Instance } from '../instances/instance.js';
import { ActorGate, type GateParts } from './actor-gate.js';
import { answerQuery, captureAddress } from './dns.js';
import { Listeners, portsOf, webPorts } from './listeners.js';
import type { PeerCalls } from './peers/peer-calls.js';
import { servePeerConnection } from './peers/peer-connection.js';
import { PeerListeners } from './peers/peer-listeners.js';
import { serveConnection } from './proxy/connection.js';
import { denied, overLimit } from './proxy/refusals.js';

export type InterceptorParts = GateParts & { peers: PeerCalls };

const nameServer = { address: '127.0.0.53', port: 53 };
const mostConnections = 256;
const mostLookups = 256;
const refreshAfterMs = 750;

const portTaken = (port: number): TorporError =>
  new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'EGRESS_PORT_TAKEN',
    message: `A program holds port ${port} without SO_REUSEADDR, so connections to that port reach it and not where they were meant to go. Have it set that option.`,
  });

/**
 * Catches one sandbox's outbound traffic. Until a program looks up a name, that takes one UDP socket and no
 * call to anyone. Ports are taken as late as can be, since a server without SO_REUSEADDR must bind first.
 */
export class Interceptor {
  private readonly gate: ActorGate;
  private readonly listeners: Listeners;
  private readonly peerListeners: PeerListeners;
  private readonly connections: Set<Duplex>;
  /** Whether a program may know the address, and so dial any port without a further lookup. */
  private isInUse = false;
  private lookups = 0;
  private listeningForRevision: string | undefined;
  private isUpdating = false;

  /**
   * `hasSettled` says whether the programs have had the time to bind their own ports. `earlier` has the
   * connections that the actor slept with.
   */
  constructor(
    private readonly instance: Instance,
    private readonly loopback: Loopback,
    private readonly hasSettled: () => boolean,
    private readonly parts: InterceptorParts,
    earlier?: Interceptor,
  ) {
    this.gate = earlier?.gate ?? new ActorGate(instance.connections, parts);
    this.connections = earlier?.connections ?? new Set();
    this.listeners = new Listeners(loopback, captureAddress, {
      connection: (stream, port) => this.accept(stream, { address: captureAddress, port }),
      portTaken: (port) => {
        const { rules } = this.gate.clearance.policy.rules;
        if (portsOf(rules).includes(port)) this.gate.refused(portTaken(port), { port });
      },
    });
    this.peerListeners = new PeerListeners(loopback, (address) => ({
      connection: (stream, port) => this.accept(stream, { address, port }),
      portTaken: (port) => this.gate.refused(portTaken(port), { hostname: address, port }),
    }));
  }

  async begin(): Promise<void> {
    if (await this.listeners.takeOver()) this.isInUse = true;
    await this.peerListeners.takeOver();
    await this.loopback.listenForDatagrams(nameServer, (query, reply) => void this.answer(query, reply));
  }

  /** Keeps the rules fresh, and the listeners as the rules want them. */
  async update(): Promise<void> {
    const { clearance } = this.gate;
    const { frozen, phase } = this.instance;
    if (!this.isInUse || this.isUpdating || (frozen && this.connections.size === 0)) return;
    this.isUpdating = true;
    try {
      if (clearance.ageMs > refreshAfterMs) await clearance.refresh();
      const { revision, policy } = clearance;
      if (revision === this.listeningForRevision || frozen || phase === 'capturing' || !this.hasSettled())
        return;
      await this.listeners.keepOnly([...webPorts, ...portsOf(policy.rules.rules)]);
      this.listeningForRevision = revision;
    } finally {
      this.isUpdating = false;
    }
  }

  /** For a sleeper: keeps the rules fresh, and so learns when its connections are its own no more. */
  async updateHeld(): Promise<void> {
    const { clearance } = this.gate;
    const { connections } = this.instance;
    if (clearance.ageMs <= refreshAfterMs) return;
    await clearance.refresh().catch((error: unknown) => {
      if (hasCode(error, 'PERMISSION_DENIED') && connections.isHeld) connections.drop();
    });
  }

  cutConnections(): void {
    for (const stream of this.connections) stream.destroy();
  }

  private async answer(query: Buffer, reply: (answer: Buffer) => void): Promise<void> {
    if (this.lookups >= mostLookups) return;
    this.lookups++;
    try {
      const answer = await answerQuery(query, (hostname) => this.addressFor(hostname));
      if (answer) reply(answer);
    } catch {
      // A query that cannot even be repeated in an answer is dropped.
    } finally {
      this.lookups--;
    }
  }

  private async addressFor(hostname: string): Promise<string | undefined> {
    if (mayNamePeer(hostname) && (await this.gate.clearance.valid()).hasPeers) {
      const address = await this.listenForPeer(hostname);
      if (address || isInPeerDomain(hostname)) return address;
    }
    await this.listenFor(hostname);
    return captureAddress;
  }

  private async listenForPeer(hostname: string): Promise<string | undefined> {
    try {
      const { address, ports } = await this.parts.peers.resolve(this.instance, hostname);
      if (!address) return undefined;
      await this.peerListeners.open(address, ports);
      return address;
    } catch (error) {
      this.gate.refused(error, { hostname });
      throw error;
    }
  }

  private async listenFor(hostname: string): Promise<void> {
    const { rules } = await this.gate.policy((policy) => policy.rules.naming(hostname).length > 0);
    const ports = portsOf(rules.naming(hostname));
    this.isInUse = true;
    if (this.hasSettled()) return this.listeners.open([...webPorts, ...ports]);
    // No listener will be there to say so.
    if (ports.length === 0) this.gate.refused(denied(`No egress rule names ${hostname}.`), { hostname });
    await this.listeners.open(ports);
  }

  private accept(stream: Duplex, dialled: Endpoint): void {
    const { address, port } = dialled;
    if (this.connections.size >= mostConnections) {
      this.gate.refused(
        overLimit(`It has ${mostConnections} outbound connections open, so another was reset.`),
        { port },
      );
      stream.destroy();
      return;
    }
    const keepable = this.instance.connections.addOutbound(stream);
    const connection = keepable?.tether ?? stream;
    this.connections.add(connection);
    connection.once('close', () => this.connections.delete(connection));
    const gate = keepable ? this.gate.through(keepable) : this.gate;
    if (address === captureAddress) return void serveConnection(connection, port, gate);
    // The connection may outlast this instance.
    const { connections } = this.instance;
    void servePeerConnection(connection, dialled, gate, (key, signal) =>
      this.parts.peers.connect(connections.instance, { ...dialled, key }, signal),
    );
  }
}
