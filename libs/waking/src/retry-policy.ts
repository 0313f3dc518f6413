import { hasCode, hasReason, type StatusCode } from '#errors';

export type RetryPolicy = {
  /** Whether a request needs a parking place to be tried again. */
  parks: boolean;
  /** No attempt starts later than this after a request's first. */
  windowMs: number;
  retries(error: unknown): boolean;
};

/** The worker has waited for a closed port already, and the scheduler for a quota. The rest are not lifted in seconds. */
const lastingReasons = [
  'PORT_CLOSED',
  'QUOTA_RUNNING_ACTORS',
  'QUOTA_STORED_BYTES',
  'ACTOR_HELD',
  'CANNOT_MOUNT',
];

const firstDelayMs = 100;
const growth = 1.1;
const jitter = 0.1;

export const shortestDelayMs = firstDelayMs * (1 - jitter);

/** The wait before retry number `retry`, from 0. */
export const retryDelayMs = (retry: number): number =>
  firstDelayMs * growth ** retry * (1 + jitter * (2 * Math.random() - 1));

export function retryPolicy(parkingLimit: number): RetryPolicy {
  const parks = parkingLimit > 0;
  const codes: StatusCode[] = parks
    ? ['RESOURCE_EXHAUSTED', 'FAILED_PRECONDITION', 'UNAVAILABLE', 'ABORTED']
    : ['ABORTED'];
  return {
    parks,
    windowMs: parks ? 5000 : 15_000,
    retries: (error) => hasCode(error, ...codes) && !hasReason(error, ...lastingReasons),
  };
}
