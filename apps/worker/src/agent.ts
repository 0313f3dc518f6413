import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import { endsWithin, pause } from '#concurrency';
import { formatRef } from '#domain';
import { messageOf } from '#errors';
import { Background, Bus } from '#messaging';
import { LifecycleService, SleepCause } from '#protocol';
import { loggerFor } from '#telemetry';
import { Instances } from './instances/instances.js';
import { Tunnels } from './instances/tunnels.js';
import { Lease } from './lease.js';
import { Captures } from './storage/captures.js';
import { Runtimes } from './storage/runtimes.js';
import { WorkerConfig } from './worker-config.js';

const log = loggerFor('worker');

const evacuationLimitMs = 100_000;
const evacuationRounds = 4;
const suspendsAtOnce = 8;

/** Joins the cluster, stays in it, and leaves it with its actors saved. */
@Injectable()
export class Agent {
  constructor(
    private readonly lease: Lease,
    private readonly instances: Instances,
    private readonly captures: Captures,
    private readonly runtimes: Runtimes,
    private readonly tunnels: Tunnels,
    private readonly background: Background,
    private readonly bus: Bus,
    private readonly config: WorkerConfig,
  ) {}

  async join(): Promise<void> {
    await this.lease.begin(this.tunnels.address);
    this.background.keep('The heartbeat', async (signal) => {
      for (;;) {
        const wasTrusted = this.lease.isTrusted;
        if (!(await this.lease.renew()) && !this.lease.ending) await this.rejoin();
        // They were frozen meanwhile, which is not the same as idle.
        if (!wasTrusted) for (const { activity } of this.instances.all()) activity.touch();
        await pause(this.lease.heartbeatIntervalMs, signal);
      }
    });
    // After joining, so that the record holds them. Each upload makes sure of them again.
    await this.runtimes
      .publish(this.runtimes.digests)
      .catch((err: unknown) => log.warn({ err }, messageOf(err)));
  }

  async leave(): Promise<void> {
    const warn = (err: unknown): void =>
      log.warn({ err }, `The worker could not leave in good order: ${messageOf(err)}`);
    await endsWithin(
      this.lease
        .beginEnding()
        .then(() => this.evacuate())
        .catch(warn),
      evacuationLimitMs,
    );
    const unsaved = this.instances.all().map(({ actor }) => formatRef(actor));
    if (unsaved.length > 0)
      log.error(`These actors could not be suspended, and crash: ${unsaved.join(', ')}`);
    await this.instances.crashAll(
      `Its worker "${this.config.name}" stopped before the actor could be saved.`,
    );
    await this.lease.end().catch(warn);
  }

  /** The actors of an ended lease may run elsewhere by now, so no sandbox of it may live on. */
  private async rejoin(): Promise<void> {
    log.warn('The lease has ended. The worker destroys its sandboxes and joins again.');
    await this.instances.crashAll(`Its worker "${this.config.name}" lost its lease.`);
    await this.lease.begin(this.tunnels.address);
  }

  /** In rounds, because an actor that is starting or pausing can be suspended only after that. */
  private async evacuate(): Promise<void> {
    const limit = pLimit(suspendsAtOnce);
    for (let round = 0; round < evacuationRounds; round++) {
      await this.captures.reviewAll();
      const held = [...this.instances.all(), ...this.captures.all()];
      if (held.length === 0) return;
      const suspends = held.map(({ actor, epoch }) =>
        limit(() =>
          this.bus.call(LifecycleService.method.sleep, { actor, epoch, cause: SleepCause.WORKER_STOPPING }),
        ),
      );
      await Promise.allSettled(suspends);
    }
  }
}
