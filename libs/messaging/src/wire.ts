import type { DescMethod } from '@bufbuild/protobuf';
import { createInbox } from 'nats';
import { patternOf } from './handles.js';

// A call is a binary protobuf request. Its reply subject gets a "working" message every second,
// then one result or one failure. A long call can thus be told from a service that died.

/** The first tokens of a call's subject, which say who is to get it. */
export type Address = `torpor.${string}`;

/** One replica of whichever service handles the method. */
export const methodOwner: Address = 'torpor.call';
export const everyReplica: Address = 'torpor.all';
export const everyWorker: Address = 'torpor.workers';
/** Of the workers, only that one may subscribe there. */
export const workerAddress = (name: string): Address => `torpor.worker.${name}`;
/** That worker may publish there and nowhere else, and no other may, so the subject proves who speaks. */
export const fromWorker = (name: string): Address => `torpor.from.${name}`;

/** The worker in a subject that begins with one of the two addresses above. */
export const workerIn = (subject: string): string | undefined =>
  /^torpor\.(?:worker|from)\.([^.]+)/.exec(subject)?.[1];

/** Where a process sends its answer to a reply subject. */
export const answerSubject = (replyTo: string, worker: string | undefined): string =>
  worker ? `${fromWorker(worker)}.${replyTo}` : replyTo;

/** Where a process has its answers sent. */
export const newInbox = (worker: string | undefined): string =>
  createInbox(worker && `${workerAddress(worker)}._INBOX`);

/** NATS checks no reply subject. Without this, a worker could have a service publish its answer anywhere. */
export function isInboxOf(worker: string, replyTo: string): boolean {
  const prefix = `${workerAddress(worker)}._INBOX.`;
  return replyTo.startsWith(prefix) && /^\w{1,64}\.\d{1,16}$/.test(replyTo.slice(prefix.length));
}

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
