import { backoff } from '#concurrency';
import type { Failure } from '#errors';
import type { Tally } from '#webhook-deliveries';
import type { Outcome } from './endpoint.js';

const hourMs = 3_600_000;
const leastAttempts = 3;
const disabledAfterMs = 72 * hourMs;

/** The wait after so many failed attempts. */
export const waitAfter = (attempts: number, retryAfterMs = 0): number =>
  Math.max(backoff(attempts - 1, 1000, 5 * 60_000), Math.min(retryAfterMs, hourMs));

/** By the event's age, so that a resource whose events all fail does not fall further behind with each. */
export const givesUp = (attempts: number, ageMs: number, retryForMs: number): boolean =>
  attempts >= leastAttempts && ageMs >= retryForMs;

export function tallied(tally: Tally, { retryAfterMs: _, ...attempt }: Outcome): Tally {
  if (!attempt.reason)
    return { ...tally, delivered: tally.delivered + 1, lastSuccessAt: attempt.time, failingSince: undefined };
  // Longer than any wait, so nothing was failing meanwhile.
  const goesOn = attempt.time - (tally.lastFailure?.time ?? 0) < 2 * hourMs;
  return { ...tally, lastFailure: attempt, failingSince: (goesOn && tally.failingSince) || attempt.time };
}

export function reasonToDisable({ lastFailure, failingSince }: Tally): Failure | undefined {
  if (!lastFailure || !failingSince) return undefined;
  const code = 'FAILED_PRECONDITION';
  if (lastFailure.httpStatus === 410)
    return { code, reason: 'ENDPOINT_GONE', message: 'The endpoint answered 410, and so wants no more.' };
  if (lastFailure.time - failingSince < disabledAfterMs) return undefined;
  return {
    code,
    reason: 'ENDPOINT_DEAD',
    message: `Every attempt has failed for 3 days. ${lastFailure.message}`,
  };
}

export const ownerIsBlind = (owner: string): Failure => ({
  code: 'PERMISSION_DENIED',
  reason: 'OWNER_LACKS_RIGHT',
  message: `Its owner, ${owner}, may no longer watch its events. Whoever enables it becomes the owner.`,
});
