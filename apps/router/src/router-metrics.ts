import { Injectable } from '@nestjs/common';
import { hasCode, hasReason, TorporError } from '#errors';
import { meter } from '#telemetry';
import type { Wait, WaitObserver } from '#waking';
import { RouterConfig } from './router-config.js';
import type { Route } from './routes.js';

/** How far a request has come. */
export type Routing = { since: number; route?: Route; wait?: Wait };

const inSeconds = {
  unit: 's',
  advice: {
    explicitBucketBoundaries: [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30],
  },
};

const outcomeOf = (error: unknown): string =>
  error instanceof TorporError ? error.code.toLowerCase() : 'internal';

const secondsSince = (start: number): number => (performance.now() - start) / 1000;

@Injectable()
export class RouterMetrics implements WaitObserver {
  private readonly routeDuration = meter.createHistogram('atenet.router.route.duration', {
    description: 'The time from the arrival of a request until it is connected to its actor, or refused.',
    ...inSeconds,
  });
  private readonly parkedNow = meter.createUpDownCounter('atenet.router.parking.active', {
    description: 'The requests that are parked now.',
    unit: '{request}',
  });
  private readonly parkedDuration = meter.createHistogram('atenet.router.parking.wait.duration', {
    description: 'The time for which a request was parked.',
    ...inSeconds,
  });
  private readonly overflows = meter.createCounter('atenet.router.parking.rejected', {
    description: 'The requests that were refused because too many were waiting.',
    unit: '{request}',
  });

  constructor(private readonly config: RouterConfig) {
    this.parkedNow.add(0);
    this.overflows.add(0);
  }

  routed({ since, route, wait }: Routing, error?: unknown): void {
    const attributes: Record<string, string> = {
      'ate.router.outcome': error === undefined ? 'ok' : outcomeOf(error),
      'ate.router.resume': wait?.resume ?? 'none',
    };
    if (route) {
      attributes['ate.template.atespace'] = route.template.atespace;
      attributes['ate.template.name'] = route.template.name;
    }
    this.routeDuration.record(secondsSince(since), attributes);
  }

  parked(): void {
    this.parkedNow.add(1);
  }

  waitEnded({ parkedSince }: Wait, error?: unknown): void {
    if (hasReason(error, 'TOO_MANY_WAITING')) this.overflows.add(1);
    if (parkedSince === undefined) return;
    this.parkedNow.add(-1);
    this.parkedDuration.record(secondsSince(parkedSince), { outcome: this.parkingOutcome(error) });
  }

  private parkingOutcome(error: unknown): string {
    if (error === undefined) return 'served';
    if (hasCode(error, 'CANCELLED')) return 'canceled';
    if (hasCode(error, 'DEADLINE_EXCEEDED')) return 'timeout';
    if (hasReason(error, 'TOO_MANY_WAITING')) return 'error';
    return this.config.retry.retries(error) ? 'budget_exhausted' : 'error';
  }
}
