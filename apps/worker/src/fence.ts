import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { formatRef } from '#domain';
import { messageOf } from '#errors';
import { Background } from '#messaging';
import { loggerFor } from '#telemetry';
import type { Instance } from './instances/instance.js';
import { Instances } from './instances/instances.js';
import { Lease } from './lease.js';

const log = loggerFor('worker');
const checkIntervalMs = 250;

/**
 * While the lease is in doubt, its actors may be given up and run elsewhere. Tunnels see to it themselves
 * that no byte passes. This frees the callers who would wait for one, and stops the copies here.
 */
@Injectable()
export class Fence implements OnApplicationBootstrap {
  private readonly frozenByFence = new Set<Instance>();

  constructor(
    private readonly instances: Instances,
    private readonly lease: Lease,
    private readonly background: Background,
  ) {}

  onApplicationBootstrap(): void {
    this.background.every('The fence', checkIntervalMs, async () => {
      // Being frozen is not being idle. The idle watch thaws them once the lease is trusted.
      for (const { activity } of this.frozenByFence) activity.touch();
      if (this.lease.isTrusted) this.frozenByFence.clear();
      else for (const instance of this.instances.all()) this.shutIn(instance);
    });
  }

  private shutIn(instance: Instance): void {
    instance.activity.cutAll();
    if (instance.phase !== 'running' || instance.frozen) return;
    this.frozenByFence.add(instance);
    instance.setFrozen(true).catch((err: unknown) => {
      if (!instance.signal.aborted)
        log.warn({ err }, `${formatRef(instance.actor)} could not be frozen: ${messageOf(err)}`);
    });
  }
}
