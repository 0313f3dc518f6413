import { Injectable } from '@nestjs/common';
import { backoff, endsWithin, pause } from '#concurrency';
import { formatRef, present } from '#domain';
import { hasCode, messageOf } from '#errors';
import { Background, Bus } from '#messaging';
import { OutputService } from '#protocol';
import { loggerFor } from '#telemetry';
import type { Instance } from '../instances/instance.js';
import { type Send, Shipper } from './shipper.js';

const log = loggerFor('worker');

/** How long a suspend, or the report of a crash, waits for the last output. The sending goes on after that. */
const flushLimitMs = 1000;
const batchPatienceMs = 120_000;

/** Sends what this worker's actors print to their logs. */
@Injectable()
export class Outputs {
  private readonly shippers = new WeakMap<Instance, Shipper>();

  constructor(
    private readonly bus: Bus,
    private readonly background: Background,
  ) {}

  follow(instance: Instance): void {
    present(instance.sandbox).onOutput((output) => {
      const shipper = this.shippers.get(instance) ?? new Shipper((batch) => this.send(instance, batch));
      this.shippers.set(instance, shipper);
      shipper.add(output);
    });
  }

  /** For an instance whose sandbox is gone. */
  async flush(instance: Instance): Promise<void> {
    const shipper = this.shippers.get(instance);
    if (shipper) await endsWithin(shipper.end(), flushLimitMs);
  }

  private async send({ actor, epoch }: Instance, batch: Parameters<Send>[0]): Promise<boolean> {
    const { signal } = this.background;
    const giveUpAt = performance.now() + batchPatienceMs;
    for (let attempt = 0; ; attempt++) {
      try {
        await this.bus.call(OutputService.method.appendOutput, { actor, epoch, ...batch }, { signal });
        return true;
      } catch (err) {
        if (
          signal.aborted ||
          performance.now() > giveUpAt ||
          hasCode(err, 'PERMISSION_DENIED', 'INVALID_ARGUMENT')
        ) {
          log.debug({ err }, `Output of ${formatRef(actor)} is lost: ${messageOf(err)}`);
          return false;
        }
        await pause(backoff(attempt, 250, 5000), signal).catch(() => {});
      }
    }
  }
}
