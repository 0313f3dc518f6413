import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import { backoff, pause, unlessAborted } from '#concurrency';
import { hasCode, messageOf } from '#errors';
import { Bus } from '#messaging';
import { LifecycleService, SleepCause } from '#protocol';
import { loggerFor } from '#telemetry';
import { Instances } from './instances/instances.js';
import { Lease } from './lease.js';
import { Captures } from './storage/captures.js';
import { WorkerConfig } from './worker-config.js';

const log = loggerFor('worker');

/** Several, because an actor that is starting or pausing can be suspended only after that. */
const rounds = 4;
const suspendsAtOnce = 8;
/** A launcher that is killed takes the services along, so there is nothing to wait for. */
const orphanLimitMs = 10_000;

/** Has the running and paused actors of a stopping worker suspended. */
@Injectable()
export class Evacuation {
  constructor(
    private readonly lease: Lease,
    private readonly instances: Instances,
    private readonly captures: Captures,
    private readonly bus: Bus,
    private readonly config: WorkerConfig,
  ) {}

  /** Ends when none is left, when those that are left cannot be saved, or at the deadline, which it rejects for. */
  async run(): Promise<void> {
    const isOrphan = process.send !== undefined && !process.connected;
    const limitMs = Math.min(this.config.stopMs, isOrphan ? orphanLimitMs : Infinity);
    const deadline = AbortSignal.timeout(limitMs);
    await unlessAborted(this.keepTrying(deadline), deadline).catch((cause: unknown) => {
      const message = `not all actors were suspended within ${limitMs / 1000} s (TORPOR_WORKER_STOP_SECONDS).`;
      throw new Error(message, { cause });
    });
  }

  /** A round that an outage spoils does not count. */
  private async keepTrying(deadline: AbortSignal): Promise<void> {
    for (let round = 0, failures = 0; round < rounds; ) {
      deadline.throwIfAborted();
      try {
        await this.lease.beginEnding(deadline);
        await this.suspendAll(deadline);
        round++;
      } catch (err) {
        if (!hasCode(err, 'UNAVAILABLE')) round++;
        if (failures === 0) log.warn({ err }, `The actors could not be suspended yet: ${messageOf(err)}`);
        if (!this.isEmpty) await pause(backoff(failures++, 100, 2000), deadline);
      }
      if (this.isEmpty) return;
    }
  }

  private get isEmpty(): boolean {
    return this.instances.all().length === 0 && this.captures.all().length === 0;
  }

  private async suspendAll(signal: AbortSignal): Promise<void> {
    const limit = pLimit(suspendsAtOnce);
    await this.captures.reviewAll();
    const suspends = [...this.instances.all(), ...this.captures.all()].map(({ actor, epoch }) =>
      limit(() =>
        this.bus.call(
          LifecycleService.method.sleep,
          { actor, epoch, cause: SleepCause.WORKER_STOPPING },
          { signal },
        ),
      ),
    );
    // All get their turn before a failure is passed on.
    await Promise.allSettled(suspends);
    await Promise.all(suspends);
    await this.captures.reviewAll();
  }
}
