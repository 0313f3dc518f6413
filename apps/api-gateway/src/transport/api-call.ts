import type { PeerCertificate } from 'node:tls';
import type { DescMethod, Message } from '@bufbuild/protobuf';
import type { Permission, Scope } from '#access';
import type { Access } from '#authentication';
import { TorporError } from '#errors';
import type { CallContext } from '#messaging';
import { RateLimited } from '#rate-limit';

/** One call, whichever protocol brought it. The guard fills in its principal, access and scope. */
export type ApiCall = CallContext & {
  method: DescMethod;
  header(name: string): string | undefined;
  /** Aborts when the caller has gone or its deadline has passed; for a stream, also when the gateway stops. */
  signal: AbortSignal;
  /** Only one that the operator's client CA vouches for. */
  clientCertificate?: PeerCertificate;
  peerAddress: string;
  /** Present if either side streams, or it reaches inside an actor. Aborting it ends the call with that reason; it aborts when the call ends. */
  stream?: AbortController;
  access?: Access;
  /** What its rule asked for. The first is about the thing that it acts on. */
  needs?: Permission[];
  /** The atespaces that a list or stream of all of them may show. */
  scope?: Scope;
};

export type IncomingCall = Omit<ApiCall, 'principal'>;

export type Request = Message | AsyncIterable<Message>;

/** Runs a call through the guard, the pipe and its controller. It fails only with a TorporError. */
export type Dispatch = {
  single(call: IncomingCall, request: Request): Promise<Message>;
  /** For a method whose responses stream. The controller makes a response only when the last one has been taken. */
  stream(call: IncomingCall, request: Request): AsyncGenerator<Message>;
};

export type Listener = {
  /** Stops listening, and resolves when the last call has ended. */
  drain(): Promise<unknown>;
  close(): void;
};

export const streamsRequests = ({ methodKind }: DescMethod): boolean =>
  methodKind === 'client_streaming' || methodKind === 'bidi_streaming';

export const streamsResponses = ({ methodKind }: DescMethod): boolean =>
  methodKind === 'server_streaming' || methodKind === 'bidi_streaming';

export const cancelled = (): TorporError =>
  new TorporError({
    code: 'CANCELLED',
    reason: 'CANCELLED',
    message: 'The call was cancelled, or its deadline passed.',
  });

export const gatewayStopping = (): TorporError =>
  new TorporError({
    code: 'UNAVAILABLE',
    reason: 'SERVICE_STOPPING',
    message: 'The gateway is stopping. Try again.',
  });

export const largestRequestBytes = 4 * 1024 * 1024;

export const elapsedTrailer = 'x-server-elapsed-us';

/** What tells a program why its call failed, and when to try again. */
export const failureHeaders = (error: TorporError): Record<string, string> => ({
  'torpor-reason': error.reason,
  ...(error instanceof RateLimited && { 'retry-after': String(error.retryAfterSeconds) }),
});
