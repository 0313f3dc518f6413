import type { Socket } from 'node:net';
import type { SecureContext } from 'node:tls';
import { LRUCache } from 'lru-cache';
import {
  type Destination,
  type Dialer,
  type DialOptions,
  explainedUpstream,
  type Policy,
  type Protocol,
} from '#egress';
import type { Fields } from '#http-fields';
import type { GetEgressRulesResponse } from '#protocol';
import type { Outbound } from '../connections/connection.js';
import type { OpenConnections } from '../connections/open-connections.js';
import type { Instance } from '../instances/instance.js';
import { Clearance } from './clearance.js';
import type { IdentityClient } from './identity-client.js';
import type { Flow, Gate } from './proxy/gate.js';
import { denied, overLimit, unavailable } from './proxy/refusals.js';
import type { RefusalReports } from './refusal-reports.js';

const mostFlows = 512;
const mostDials = 256;
const credentialLifeMs = 1000;
/** Rules older than this are read again before they deny anything, so that a new one works at once. */
const denialAgeMs = 50;

export type GateParts = {
  identity: IdentityClient;
  dialer: Dialer;
  refusals: RefusalReports;
  leaseIsTrusted(): boolean;
};

type Admitted = { protocol: Protocol; destinations: Destination[] };

function objectionOf({ rules }: Policy, { protocol, destinations }: Admitted): string | undefined {
  return destinations.map((destination) => rules.objectionTo(protocol, destination)).find(Boolean);
}

/** Holds one actor's traffic to its rules, to its bounds and to its worker's lease. */
export class ActorGate implements Gate {
  readonly clearance: Clearance;
  private readonly flows = new Map<Flow, Admitted>();
  private readonly credentials = new LRUCache<string, Promise<Fields>>({
    max: 16,
    ttl: credentialLifeMs,
    ttlAutopurge: true,
  });
  private dials = 0;

  constructor(
    private readonly connections: OpenConnections,
    private readonly parts: GateParts,
  ) {
    this.clearance = new Clearance({
      isOnlyCopy: () => parts.leaseIsTrusted() && (!this.instance.signal.aborted || connections.isHeld),
      fetchRules: (knownRevision) => this.fetchRules(knownRevision),
      onChange: (policy) => this.judgeAgain(policy),
    });
  }

  get isOpen(): boolean {
    return this.clearance.isValid;
  }

  /** The gate as one connection sees it, if the actor may sleep with that open. */
  through(connection: Outbound): Gate {
    const gate = this;
    return {
      get isOpen(): boolean {
        return gate.isOpen;
      },
      opened: () => gate.opened(),
      protocolFor: (destination) => gate.protocolFor(destination),
      admit: (protocol, destinations) => gate.admit(protocol, destinations, connection),
      credentialsFor: (destination) => gate.credentialsFor(destination),
      certificateFor: (destination) => gate.certificateFor(destination),
      dial: (destination, options) => gate.dial(destination, options),
      heard: () => gate.heard(),
      refused: (error, destination) => gate.refused(error, destination),
    };
  }

  async opened(): Promise<void> {
    await this.clearance.valid();
  }

  /** The policy, read again if it is not to the caller's liking. */
  async policy(suffices: (policy: Policy) => unknown): Promise<Policy> {
    const { clearance } = this;
    if (!suffices(await clearance.valid()) && clearance.ageMs > denialAgeMs)
      await clearance.refresh().catch(() => {});
    return clearance.policy;
  }

  async protocolFor(destination: Destination): Promise<Protocol | undefined> {
    return (await this.policy(({ rules }) => rules.deciding(destination))).rules.deciding(destination)
      ?.protocol;
  }

  async admit(protocol: Protocol, destinations: Destination[], connection?: Outbound): Promise<Flow> {
    if (this.flows.size >= mostFlows)
      throw overLimit(`The actor has ${mostFlows} outbound requests under way. Wait for some to end.`);
    const admitted = { protocol, destinations };
    // It counts, and is judged at each change, from before the wait.
    const flow = this.newFlow(admitted, connection);
    try {
      const objection = objectionOf(await this.policy((policy) => !objectionOf(policy, admitted)), admitted);
      if (objection) throw denied(objection);
      flow.signal.throwIfAborted();
      return flow;
    } catch (error) {
      flow.end();
      throw error;
    }
  }

  async credentialsFor(destination: Destination): Promise<Fields> {
    if (this.clearance.policy.injectionsFor(destination).length === 0) return [];
    const key = `${destination.hostname}:${destination.port}`;
    const fields = this.credentials.get(key) ?? this.parts.identity.credentials(this.instance, destination);
    if (!this.credentials.has(key)) this.credentials.set(key, fields);
    return fields;
  }

  certificateFor(destination: Destination): Promise<SecureContext> {
    const objection = this.clearance.policy.rules.objectionTo('https', destination);
    return this.parts.identity
      .certificate(this.instance, destination.hostname, { isAllowed: !objection })
      .catch((error: unknown) => {
        throw objection ? denied(objection) : error;
      });
  }

  async dial(destination: Destination, options: DialOptions): Promise<Socket> {
    if (this.dials >= mostDials)
      throw overLimit(`The actor is opening ${mostDials} connections at once. Try again.`);
    let socket: Socket | undefined;
    this.dials++;
    try {
      while (!this.isOpen) await this.opened();
      socket = await this.parts.dialer.dial(destination, options);
      while (!this.isOpen) await this.opened();
      return socket;
    } catch (error) {
      socket?.destroy();
      throw error;
    } finally {
      this.dials--;
    }
  }

  heard(): void {
    const { instance } = this;
    instance.activity.touch();
    // A thaw that fails is tried again by the idle watch.
    if (instance.frozen && instance.phase === 'running' && this.isOpen) instance.rouse().catch(() => {});
  }

  refused(error: unknown, destination: Partial<Destination>): void {
    this.parts.refusals.report(this.instance, explainedUpstream(error, destination.hostname), destination);
  }

  /** The latest, since the gate goes on with the connections that the actor sleeps with. */
  private get instance(): Instance {
    return this.connections.instance;
  }

  private async fetchRules(knownRevision: string): Promise<GetEgressRulesResponse> {
    const { instance } = this;
    try {
      return await this.parts.identity.rules(instance, knownRevision);
    } catch (error) {
      if (instance === this.instance) throw error;
      return this.fetchRules(knownRevision);
    }
  }

  private judgeAgain(policy: Policy): void {
    this.credentials.clear();
    for (const [flow, admitted] of this.flows) {
      const objection = objectionOf(policy, admitted);
      if (objection) flow.end(denied(objection));
    }
  }

  private newFlow(admitted: Admitted, connection: Outbound | undefined): Flow {
    const ending = new AbortController();
    let stopWaiting: (() => void) | undefined;
    const cut = (): void =>
      flow.end(
        unavailable(
          'The request was cut, since the actor is being saved or its worker is cut off. Try again.',
        ),
      );
    const excuse = connection && ((): boolean => this.connections.mayStayOpen(connection));
    const flow: Flow = {
      signal: ending.signal,
      setWaiting: (isWaiting) => {
        // One that can be kept counts all the while, since a save must wait for it to fall quiet.
        if ((isWaiting || connection) && !ending.signal.aborted) {
          stopWaiting ??= this.instance.activity.trackOutbound(cut, excuse);
        } else {
          stopWaiting?.();
          stopWaiting = undefined;
        }
      },
      end: (reason) => {
        if (this.flows.delete(flow) && connection) connection.flows--;
        ending.abort(reason);
        flow.setWaiting(false);
      },
    };
    this.flows.set(flow, admitted);
    if (connection) connection.flows++;
    flow.setWaiting(true);
    return flow;
  }
}
