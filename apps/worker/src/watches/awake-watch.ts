import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { backoff, pause } from '#concurrency';
import { formatRef } from '#domain';
import { messageOf } from '#errors';
import { Background, Bus } from '#messaging';
import { LifecycleService, SleepCause } from '#protocol';
import { loggerFor } from '#telemetry';
import type { Instance } from '../instances/instance.js';
import { Instances } from '../instances/instances.js';

const log = loggerFor('worker');
const checkIntervalMs = 500;
const longestWaitMs = 10_000;

const isOverdue = ({ phase, policy, awakeMs }: Instance): boolean =>
  (phase === 'running' || phase === 'capturing') && awakeMs >= (policy.maxAwakeMs ?? Infinity);

/** Asks for each actor that has been awake for its `maxAwake` to be suspended, whatever it is doing. */
@Injectable()
export class AwakeWatch implements OnApplicationBootstrap {
  private readonly pursued = new WeakSet<Instance>();

  constructor(
    private readonly instances: Instances,
    private readonly background: Background,
    private readonly bus: Bus,
  ) {}

  onApplicationBootstrap(): void {
    this.background.every('The watch over maxAwake', checkIntervalMs, async () => {
      for (const instance of this.instances.all()) {
        if (!isOverdue(instance) || this.pursued.has(instance)) continue;
        this.pursued.add(instance);
        void this.insist(instance).finally(() => this.pursued.delete(instance));
      }
    });
  }

  /** It ends: an actor that cannot be saved is in the end given a last chance, and crashes. */
  private async insist(instance: Instance): Promise<void> {
    const { actor, epoch, signal } = instance;
    for (let attempt = 0; isOverdue(instance) && !this.background.signal.aborted; attempt++) {
      const request = { actor, epoch, cause: SleepCause.MAX_AWAKE, awakeMs: instance.awakeMs };
      await this.bus.call(LifecycleService.method.sleep, request).catch((err: unknown) => {
        if (!signal.aborted)
          log.warn({ err }, `${formatRef(actor)} could not be suspended at its maxAwake: ${messageOf(err)}`);
      });
      await pause(backoff(attempt, 500, longestWaitMs), signal).catch(() => {});
    }
  }
}
