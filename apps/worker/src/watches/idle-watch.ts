import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { backoff, pause } from '#concurrency';
import { formatRef, present } from '#domain';
import { messageOf } from '#errors';
import { Background, Bus } from '#messaging';
import { LifecycleService, SleepCause } from '#protocol';
import { loggerFor } from '#telemetry';
import type { Instance } from '../instances/instance.js';
import { Instances } from '../instances/instances.js';
import { Lease } from '../lease.js';

const log = loggerFor('worker');
const checkIntervalMs = 500;

/** Freezes idle actors, and asks for those that stay idle to be suspended. */
@Injectable()
export class IdleWatch implements OnApplicationBootstrap {
  private readonly beingChecked = new WeakSet<Instance>();
  private readonly sleepRequests = new WeakMap<Instance, number>();

  constructor(
    private readonly instances: Instances,
    private readonly lease: Lease,
    private readonly background: Background,
    private readonly bus: Bus,
  ) {}

  onApplicationBootstrap(): void {
    this.background.every('The idle watch', checkIntervalMs, async () => {
      for (const instance of this.instances.all()) {
        // A save waits for the CPU to rest, if connections are to stay open.
        const isWatched = instance.phase === 'running' || instance.phase === 'capturing';
        if (!isWatched || this.beingChecked.has(instance)) continue;
        this.beingChecked.add(instance);
        void this.check(instance)
          .catch((err: unknown) => {
            if (!instance.signal.aborted)
              log.warn({ err }, `${formatRef(instance.actor)} could not be put to sleep: ${messageOf(err)}`);
          })
          .finally(() => this.beingChecked.delete(instance));
      }
    });
  }

  private async check(instance: Instance): Promise<void> {
    const { activity } = instance;
    if (!instance.frozen) activity.recordCpu(await present(instance.sandbox).cpuMillis());
    // What the fence has frozen must stay so.
    if (instance.phase !== 'running' || !this.lease.isTrusted) return;
    // CPU use is known only up to the last sample, so a shorter time would catch an actor that is at work.
    const isIdleFor = (limitMs: number | undefined): boolean =>
      limitMs !== undefined && activity.idleMs > Math.max(limitMs, checkIntervalMs / 2);
    if (isIdleFor(instance.policy.suspendAfterMs)) await this.requestSleep(instance);
    else await instance.setFrozen(isIdleFor(instance.policy.freezeAfterMs));
  }

  /** An actor that is still here afterwards could not be saved, and is asked about less and less often. */
  private async requestSleep(instance: Instance): Promise<void> {
    const { actor, epoch, signal } = instance;
    const earlier = this.sleepRequests.get(instance) ?? 0;
    this.sleepRequests.set(instance, earlier + 1);
    try {
      await this.bus.call(LifecycleService.method.sleep, { actor, epoch, cause: SleepCause.IDLE });
    } finally {
      await pause(backoff(earlier, 1000, 60_000), signal);
    }
  }
}
