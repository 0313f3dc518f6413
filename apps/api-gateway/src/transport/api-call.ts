import type { PeerCertificate } from 'node:tls';
import type { DescMethod, Message } from '@bufbuild/protobuf';
import type { CallContext } from '#messaging';

/** One call, whichever protocol brought it. The guard fills in its principal. */
export type ApiCall = CallContext & {
  method: DescMethod;
  header(name: string): string | undefined;
  /** Only one that the operator's client CA vouches for. */
  clientCertificate?: PeerCertificate;
};

export type IncomingCall = Omit<ApiCall, 'principal'>;

/** Runs a call through the guard, the pipe and its controller. It rejects only with a TorporError. */
export type Dispatch = (call: IncomingCall, request: Message | AsyncIterable<Message>) => Promise<Message>;

export type Listener = { close(): void };

export const largestRequestBytes = 4 * 1024 * 1024;

export const reasonTrailer = 'torpor-reason';
export const elapsedTrailer = 'x-server-elapsed-us';
