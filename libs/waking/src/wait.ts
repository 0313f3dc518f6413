import { TorporError } from '#errors';
import type { FairQueue, Holder } from '#fairness';

export type Resume = 'none' | 'triggered' | 'joined';

const tooManyWaiting = new TorporError({
  code: 'RESOURCE_EXHAUSTED',
  reason: 'TOO_MANY_WAITING',
  message: 'Too many requests are waiting for actors to wake. Try again.',
});

/** One request's wait for its actor, and the places that it holds meanwhile. */
export class Wait {
  resume: Resume = 'none';
  parkedSince: number | undefined;
  /** Of the latest placement that was tried, and so of the one that answered. */
  epoch = 0;
  private readonly places = new Map<FairQueue, () => void>();

  constructor(
    private readonly actor: Holder,
    readonly stop: AbortController,
  ) {}

  get signal(): AbortSignal {
    return this.stop.signal;
  }

  /** Takes a place unless it has one. Throws if there is none, and stops the request if it loses it later. */
  enter(queue: FairQueue): void {
    if (this.places.has(queue)) return;
    const overflow = (): void => this.stop.abort(tooManyWaiting);
    const leave = queue.enter(this.actor, overflow);
    if (leave) this.places.set(queue, leave);
    else overflow();
    this.signal.throwIfAborted();
  }

  leave(queue: FairQueue): void {
    this.places.get(queue)?.();
    this.places.delete(queue);
  }
}
