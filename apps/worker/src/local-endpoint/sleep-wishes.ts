import { Injectable } from '@nestjs/common';
import { backoff, pause } from '#concurrency';
import { formatRef } from '#domain';
import { messageOf } from '#errors';
import { Bus } from '#messaging';
import { LifecycleService, SleepCause } from '#protocol';
import { loggerFor } from '#telemetry';
import type { Instance } from '../instances/instance.js';

const log = loggerFor('worker');

const checkIntervalMs = 50;
/** By then the program is likely to be at other work. */
const lapseMs = 5 * 60_000;

/** Has the actors that ask for it suspended, at the first moment at which that cuts no request short. */
@Injectable()
export class SleepWishes {
  private readonly lapses = new WeakMap<Instance, number>();

  constructor(private readonly bus: Bus) {}

  add(instance: Instance): void {
    const isPursued = this.lapses.has(instance);
    this.lapses.set(instance, performance.now() + lapseMs);
    if (isPursued) return;
    void this.pursue(instance)
      .catch(() => {})
      .finally(() => this.lapses.delete(instance));
  }

  /** Rejects when the instance ends, as it does by a suspend. */
  private async pursue(instance: Instance): Promise<void> {
    const { actor, epoch, signal, activity } = instance;
    for (let attempt = 0; performance.now() < (this.lapses.get(instance) ?? 0); ) {
      await pause(checkIntervalMs, signal);
      // It may ask from its wake hook, ahead of the request that has woken it.
      if (instance.phase !== 'running' || activity.requestCount > 0 || !activity.canYield) continue;
      await this.bus
        .call(LifecycleService.method.sleep, { actor, epoch, cause: SleepCause.SELF })
        .catch((err: unknown) => {
          if (!signal.aborted)
            log.warn({ err }, `${formatRef(actor)} could not be put to sleep as it asked: ${messageOf(err)}`);
        });
      await pause(backoff(attempt++, 250, 30_000), signal);
    }
  }
}
