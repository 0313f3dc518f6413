import { AsyncResource } from 'node:async_hooks';
import { Injectable } from '@nestjs/common';
import { unlessAborted } from '#concurrency';
import { Turns } from '#fairness';
import { Bus, withCallContext } from '#messaging';
import { LifecycleService, type Placement } from '#protocol';
import { type Destination, WakingConfig } from './contracts.js';
import { shortestDelayMs } from './retry-policy.js';

type Wake = { result: Promise<Placement | undefined>; callers: number; withdraw(): boolean };

/** The wakes that this service has asked for, or is about to. Requests for one actor share one. */
@Injectable()
export class Wakes {
  private readonly wakes = new Map<string, Wake>();
  private readonly turns: Turns;

  constructor(
    private readonly bus: Bus,
    private readonly config: WakingConfig,
  ) {
    this.turns = new Turns(config.concurrentWakes);
  }

  has({ actor }: Destination): boolean {
    return this.wakes.has(actor.uid);
  }

  /**
   * Undefined if the actor has gone to sleep again already. When its callers leave, a wake that has begun goes
   * on and keeps its turn, and one that has not is dropped.
   */
  async wake(destination: Destination, signal: AbortSignal): Promise<Placement | undefined> {
    const wake = this.wakes.get(destination.actor.uid) ?? this.add(destination);
    wake.callers++;
    try {
      return await unlessAborted(wake.result, signal);
    } finally {
      if (--wake.callers === 0 && wake.withdraw()) this.wakes.delete(destination.actor.uid);
    }
  }

  private add(destination: Destination): Wake {
    let withdraw = (): boolean => false;
    const result = new Promise<Placement | undefined>((resolve, reject) => {
      // Bound, so that it joins this request's trace and not that of the wake whose turn it inherits.
      const job = AsyncResource.bind(() => this.call(destination).then(resolve, reject));
      withdraw = this.turns.add(destination.actor.atespace, job);
    });
    const wake = { result, callers: 0, withdraw };
    this.wakes.set(destination.actor.uid, wake);
    return wake;
  }

  private async call({ actor, principal }: Destination): Promise<Placement | undefined> {
    const forget = (): void => void this.wakes.delete(actor.uid);
    try {
      const { placement } = await withCallContext({ principal }, () =>
        this.bus.call(LifecycleService.method.wake, { actor }, { repeatable: true }),
      );
      forget();
      return placement;
    } catch (error) {
      // The failure stands for a moment, so that a thousand parked requests cost no more calls than one.
      if (this.config.retry.retries(error)) setTimeout(forget, shortestDelayMs);
      else forget();
      throw error;
    }
  }
}
