import type { Socket } from 'node:net';
import { Injectable } from '@nestjs/common';
import { backoff, pause, SingleFlight, unlessAborted } from '#concurrency';
import { formatRef, present } from '#domain';
import { hasCode, hasReason, TorporError } from '#errors';
import { Bus, withCallContext } from '#messaging';
import { LifecycleService, type Placement } from '#protocol';
import { openTunnel } from '#tunnel';
import { RouterConfig } from './router-config.js';
import type { Route } from './routes.js';

/** How long a request goes on trying after the first failure that may pass. */
const retryWindowMs = 5000;
const waitingLimit = 1024;

const mayPass = (error: unknown): boolean =>
  hasCode(error, 'RESOURCE_EXHAUSTED', 'UNAVAILABLE', 'ABORTED') &&
  !hasReason(error, 'PORT_CLOSED', 'TOO_MANY_WAITING');

/** Gets a request a connection to its actor, waking that if need be. No byte is sent until this is done. */
@Injectable()
export class Connector {
  private readonly wakes = new SingleFlight<Placement | undefined>();
  private waiting = 0;

  constructor(
    private readonly bus: Bus,
    private readonly config: RouterConfig,
  ) {}

  async connect(route: Route, callerGone: AbortSignal): Promise<Socket> {
    const wait = new AbortController();
    const timer = setTimeout(() => wait.abort(this.tookTooLong(route)), this.config.wakeTimeoutMs);
    callerGone.addEventListener('abort', () => wait.abort(callerGone.reason));
    try {
      callerGone.throwIfAborted();
      return await this.keepTrying(route, wait.signal);
    } finally {
      clearTimeout(timer);
    }
  }

  private async keepTrying(route: Route, signal: AbortSignal): Promise<Socket> {
    let lastTryAt = Number.POSITIVE_INFINITY;
    for (let attempt = 0; ; attempt++) {
      try {
        const placement = (attempt === 0 && route.placement) || (await this.wake(route, signal));
        if (!placement) continue;
        const { address } = present(placement.lease);
        const key = this.config.tunnelKey;
        return await openTunnel({
          address,
          key,
          uid: route.actor.uid,
          epoch: placement.epoch,
          port: route.port,
          signal,
        });
      } catch (error) {
        // An actor that went to sleep just ahead of the request has not failed, and can be woken again.
        if (!hasReason(error, 'ACTOR_NOT_HERE'))
          lastTryAt = Math.min(lastTryAt, performance.now() + retryWindowMs);
        if (!mayPass(error) || performance.now() > lastTryAt) throw error;
        await pause(backoff(attempt, 10, 250), signal);
      }
    }
  }

  /** Requests for one actor share a wake, which goes on when they leave. Each keeps its own deadline. */
  private async wake({ actor, principal }: Route, signal: AbortSignal): Promise<Placement | undefined> {
    if (this.waiting >= waitingLimit) throw tooManyWaiting();
    const waking = this.wakes.run(actor.uid, () =>
      withCallContext(
        { principal },
        async () => (await this.bus.call(LifecycleService.method.wake, { actor })).placement,
      ),
    );
    this.waiting++;
    return unlessAborted(waking, signal).finally(() => this.waiting--);
  }

  private tookTooLong({ actor }: Route): TorporError {
    return new TorporError({
      code: 'DEADLINE_EXCEEDED',
      reason: 'WAKE_TIMED_OUT',
      message: `The actor "${formatRef(actor)}" was not ready within ${this.config.wakeTimeoutMs / 1000} s. Try again.`,
    });
  }
}

const tooManyWaiting = (): TorporError =>
  new TorporError({
    code: 'RESOURCE_EXHAUSTED',
    reason: 'TOO_MANY_WAITING',
    message: `${waitingLimit} requests are waiting for actors to wake already. Try again.`,
  });
