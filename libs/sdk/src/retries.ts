import { backoff, pause } from '#concurrency';
import { hasCode, hasReason, TorporError } from '#errors';
import { cancelled, retryAfterMs } from './failures.js';

export type RetryOptions = {
  /** How often one call is tried in all. Default: 6, which takes about 5 s. */
  attempts?: number;
  /** How long a watch, a log or a command's output tries to go on after it has broken. Default: 5 minutes. */
  reconnectMs?: number;
};

export type Retrying = Pick<RetryOptions, 'attempts'> & {
  isWorthRetrying(error: TorporError): boolean;
  signal?: AbortSignal;
  /** No attempt begins after this time, on the clock of `performance.now()`. */
  deadline?: number;
};

const longestWaitMs = 60_000;
const rateLimitWaitMs = 1000;

/** No connection was made, or the gateway turned the call away before it looked at it. */
export const neverArrived = (error: unknown): boolean => hasReason(error, 'UNREACHABLE', 'RATE_LIMITED');

/** A part of Torpor or the network failed, and the call may or may not have taken effect. */
export const wasLost = (error: unknown): boolean =>
  hasCode(error, 'UNAVAILABLE') && !hasReason(error, 'UNREACHABLE', 'SERVER_NOT_TRUSTED');

/** Worth another try, for a call that comes to the same whether it is made once or twice. */
export const isPassing = (error: unknown): boolean => neverArrived(error) || wasLost(error);

export async function wait(milliseconds: number, signal?: AbortSignal): Promise<void> {
  await pause(milliseconds, signal).catch(() => undefined);
  if (signal?.aborted) throw cancelled(signal);
}

/** The backoff comes on top of the server's hint, so that the callers it turned away do not return together. */
export const waitAfter = (error: TorporError, attempt: number): number =>
  (retryAfterMs(error) ?? (error.reason === 'RATE_LIMITED' ? rateLimitWaitMs : 0)) +
  backoff(attempt, 200, 3000);

export async function retrying<Result>(
  call: () => Promise<Result>,
  { attempts = 6, isWorthRetrying, signal, deadline = Number.POSITIVE_INFINITY }: Retrying,
): Promise<Result> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await call();
    } catch (error) {
      if (!(error instanceof TorporError && attempt < attempts && isWorthRetrying(error))) throw error;
      const waitMs = waitAfter(error, attempt - 1);
      if (waitMs > longestWaitMs || performance.now() + waitMs >= deadline) throw error;
      await wait(waitMs, signal);
    }
  }
}
