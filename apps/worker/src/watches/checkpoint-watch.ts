import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { backoff, pause } from '#concurrency';
import { formatRef } from '#domain';
import { messageOf } from '#errors';
import { Background, Bus } from '#messaging';
import { LifecycleService } from '#protocol';
import { loggerFor } from '#telemetry';
import type { Instance } from '../instances/instance.js';
import { Instances } from '../instances/instances.js';
import { Lease } from '../lease.js';

type Progress = {
  /** When the actor began to do what is in no snapshot. Undefined while there is nothing to lose. */
  unsavedSince: number | undefined;
  failures: number;
  underWay: boolean;
};

const log = loggerFor('worker');
const checkIntervalMs = 250;

/** Asks for a checkpoint of each actor whose unsaved work is as old as its `checkpointEvery`. */
@Injectable()
export class CheckpointWatch implements OnApplicationBootstrap {
  private readonly progress = new WeakMap<Instance, Progress>();

  constructor(
    private readonly instances: Instances,
    private readonly lease: Lease,
    private readonly background: Background,
    private readonly bus: Bus,
  ) {}

  onApplicationBootstrap(): void {
    this.background.every('The checkpoint watch', checkIntervalMs, async () => {
      for (const instance of this.instances.all()) if (instance.phase === 'running') this.check(instance);
    });
  }

  private check(instance: Instance): void {
    const now = performance.now();
    const progress = this.progress.get(instance) ?? { unsavedSince: now, failures: 0, underWay: false };
    this.progress.set(instance, progress);
    // It may have been thawed and frozen again since the last look, but not without a request.
    if (!instance.frozen || instance.activity.idleMs < 2 * checkIntervalMs) progress.unsavedSince ??= now;

    const everyMs = instance.policy.checkpointEveryMs;
    if (everyMs === undefined || progress.unsavedSince === undefined || progress.underWay) return;
    const unsavedMs = now - progress.unsavedSince;
    // A checkpoint ends open connections, so it waits one more interval for a moment without long ones.
    const spareRequests = unsavedMs < 2 * everyMs;
    if (unsavedMs < everyMs || (spareRequests && !instance.activity.canYield) || !this.lease.isTrusted)
      return;
    progress.underWay = true;
    void this.request(instance, progress, spareRequests).finally(() => {
      progress.underWay = false;
    });
  }

  private async request(
    { actor, epoch, signal }: Instance,
    progress: Progress,
    spareRequests: boolean,
  ): Promise<void> {
    const { unsavedSince } = progress;
    progress.unsavedSince = undefined;
    const { stored } = await this.bus
      .call(LifecycleService.method.checkpoint, { actor, epoch, spareRequests }, { signal })
      .catch((err: unknown) => {
        if (!signal.aborted)
          log.warn({ err }, `No checkpoint of ${formatRef(actor)} was made: ${messageOf(err)}`);
        return { stored: false };
      });
    progress.failures = stored ? 0 : progress.failures + 1;
    if (stored) return;
    progress.unsavedSince = unsavedSince;
    await pause(backoff(progress.failures, 500, 60_000), signal).catch(() => {});
  }
}
