import type { DescMethod } from '@bufbuild/protobuf';
import { patternOf } from './handles.js';

// A call is a binary protobuf request. Its reply subject gets a "working" message every second,
// then one result or one failure. A long call can thus be told from a service that died.

/** The first tokens of a call's subject, which say who is to get it. */
export type Address = `torpor.${string}`;

/** One replica of whichever service handles the method. */
export const methodOwner: Address = 'torpor.call';
export const everyReplica: Address = 'torpor.all';
export const workerAddress = (name: string): Address => `torpor.worker.${name}`;
/** NATS lets only that worker publish there, so the subject proves who calls. */
export const fromWorker = (name: string): Address => `torpor.from.${name}`;

/** The worker in a subject that begins with one of the two addresses above. */
export const workerIn = (subject: string): string | undefined =>
  /^torpor\.(?:worker|from)\.([^.]+)/.exec(subject)?.[1];

export const ownAddress = Symbol('the address at which this service takes calls');

export const subjectOf = (address: Address, method: DescMethod): string => `${address}.${patternOf(method)}`;

export const principalHeader = 'torpor-principal';
export const traceHeader = 'traceparent';
export const replyHeader = 'torpor-reply';

/**
 * A result has no reply header. A failure's body is its code, reason and message as JSON.
 * A call that is declined was not begun, so it may be sent again.
 */
export type ReplyKind = 'working' | 'failure' | 'declined';

export const workingIntervalMs = 1000;
/** After this silence, a call that is safe to repeat is sent again. */
export const repeatAfterMs = 1500;
export const silenceLimitMs = 10_000;
