import { Injectable, Optional } from '@nestjs/common';
import { backoff, pause } from '#concurrency';
import { formatRef } from '#domain';
import { hasReason, TorporError } from '#errors';
import { FairQueue } from '#fairness';
import type { Placement } from '#protocol';
import type { TunnelStream } from '#tunnel';
import { type Destination, WaitObserver, WakingConfig } from './contracts.js';
import { retryDelayMs } from './retry-policy.js';
import { Tunnels } from './tunnels.js';
import type { Wait } from './wait.js';
import { Wakes } from './wakes.js';

/** Gets a request a connection to its actor, waking that if need be. No byte is sent until this is done. */
@Injectable()
export class Connector {
  /** Every request that waits for a wake. */
  private readonly queue: FairQueue;
  /** Every request that is being tried again. */
  private readonly parking: FairQueue;

  constructor(
    private readonly wakes: Wakes,
    private readonly config: WakingConfig,
    private readonly tunnels: Tunnels,
    @Optional() private readonly observer?: WaitObserver,
  ) {
    this.queue = new FairQueue(config.wakeQueueLimit);
    this.parking = new FairQueue(config.parkingLimit);
  }

  async connect(destination: Destination, wait: Wait): Promise<TunnelStream> {
    const timer = setTimeout(() => wait.stop.abort(this.tookTooLong(destination)), this.config.wakeTimeoutMs);
    try {
      const socket = await this.keepTrying(destination, wait);
      this.observer?.waitEnded(wait);
      return socket;
    } catch (error) {
      this.observer?.waitEnded(wait, error);
      throw error;
    } finally {
      clearTimeout(timer);
      wait.leave(this.queue);
      wait.leave(this.parking);
    }
  }

  /** One try, which wakes nothing. */
  open(
    { actor, port, service }: Destination,
    placement: Placement,
    signal: AbortSignal,
  ): Promise<TunnelStream> {
    return this.tunnels.openAt(placement, { uid: actor.uid, port, service }, signal);
  }

  private async keepTrying(destination: Destination, wait: Wait): Promise<TunnelStream> {
    const { retry } = this.config;
    let lastTryAt = performance.now() + retry.windowMs;
    let retries = 0;
    for (let attempt = 0; ; attempt++) {
      wait.signal.throwIfAborted();
      try {
        const placement = (attempt === 0 && destination.placement) || (await this.wake(destination, wait));
        if (!placement) continue;
        wait.epoch = placement.epoch;
        return await this.open(destination, placement, wait.signal);
      } catch (error) {
        wait.signal.throwIfAborted();
        if (hasReason(error, 'ACTOR_NOT_HERE')) {
          // An actor that went to sleep just ahead of the request has not failed, and can be woken again.
          lastTryAt = performance.now() + retry.windowMs;
          await pause(backoff(attempt, 10, 250), wait.signal);
          continue;
        }
        const delayMs = retryDelayMs(retries++);
        if (!retry.retries(error) || performance.now() + delayMs > lastTryAt) throw error;
        if (retry.parks) this.park(wait);
        await pause(delayMs, wait.signal);
      }
    }
  }

  private wake(destination: Destination, wait: Wait): Promise<Placement | undefined> {
    wait.enter(this.queue);
    if (wait.resume === 'none') wait.resume = this.wakes.has(destination) ? 'joined' : 'triggered';
    return this.wakes.wake(destination, wait.signal);
  }

  private park(wait: Wait): void {
    if (wait.parkedSince !== undefined) return;
    wait.enter(this.parking);
    wait.parkedSince = performance.now();
    this.observer?.parked();
  }

  private tookTooLong({ actor }: Destination): TorporError {
    return new TorporError({
      code: 'DEADLINE_EXCEEDED',
      reason: 'WAKE_TIMED_OUT',
      message: `The actor "${formatRef(actor)}" was not ready within ${this.config.wakeTimeoutMs / 1000} s. Try again.`,
    });
  }
}
