import type { Identity } from '#domain';
import { type ActorRecord, ActorState, type Placement } from '#protocol';
import type { TunnelTarget } from '#tunnel';
import type { RetryPolicy } from './retry-policy.js';
import type { Wait } from './wait.js';

/** What in which actor is to be reached, and for whom. */
export type Destination = Omit<TunnelTarget, 'uid' | 'epoch'> & {
  actor: Identity;
  /** Absent unless the actor is running. */
  placement: Placement | undefined;
  principal: string;
};

/** An actor that is waking or going to sleep has a placement too, but takes no connection there. */
export const placementIfRunning = ({ state, placement }: ActorRecord): Placement | undefined =>
  state === ActorState.RUNNING ? placement : undefined;

export abstract class WakingConfig {
  /** How long a request waits for its actor, in all. */
  abstract readonly wakeTimeoutMs: number;
  abstract readonly wakeQueueLimit: number;
  abstract readonly parkingLimit: number;
  abstract readonly retry: RetryPolicy;
  abstract readonly concurrentWakes: number;
}

export abstract class WaitObserver {
  abstract parked(): void;
  abstract waitEnded(wait: Wait, error?: unknown): void;
}
