import type { Socket } from 'node:net';
import type { SecureContext } from 'node:tls';
import type { Destination, DialOptions, Protocol } from '#egress';
import type { Fields } from '#http-fields';
import type { RequestHead } from './request-head.js';

/** One request, or one connection that is not looked into, for as long as the rules allow it. */
export interface Flow {
  /** Aborts when it must end. */
  readonly signal: AbortSignal;
  /** Says whether the program waits for the outside, which keeps its actor awake. */
  setWaiting(isWaiting: boolean): void;
  end(reason?: unknown): void;
}

/** All that the proxy knows of the actor that it serves, and its only way to the outside. */
export interface Gate {
  /** Whether each request may go elsewhere, so that none can use another's connection. */
  readonly dialsPerRequest?: boolean;
  /** Whether bytes may pass at this very moment. */
  readonly isOpen: boolean;
  /** Resolves once they may. Rejects if that will not be soon. */
  opened(): Promise<void>;
  /** That of the deciding rule, if there is one. */
  protocolFor(destination: Destination): Promise<Protocol | undefined>;
  /** Rejects unless the rules allow all of the destinations. */
  admit(protocol: Protocol, destinations: Destination[]): Promise<Flow>;
  credentialsFor(destination: Destination): Promise<Fields>;
  certificateFor(destination: Destination): Promise<SecureContext>;
  dial(destination: Destination, options: DialOptions, request?: RequestHead): Promise<Socket>;
  /** Something has come from the outside, which the program must be awake to read. */
  heard(): void;
  /** Tells the operator. */
  refused(error: unknown, destination: Partial<Destination>): void;
}
