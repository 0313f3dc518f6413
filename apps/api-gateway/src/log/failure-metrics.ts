import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { endsWithin, SingleFlight } from '#concurrency';
import { FailedMessages, type FailureKey } from '#event-store';
import { meter } from '#telemetry';

const collectionLimitMs = 1000;

/** Reports how many failed messages wait for an operator. */
@Injectable()
export class FailureMetrics implements OnApplicationBootstrap {
  private readonly counting = new SingleFlight<FailureKey[]>();

  constructor(private readonly failed: FailedMessages) {}

  onApplicationBootstrap(): void {
    meter
      .createObservableGauge('torpor.log.failed_messages', {
        description: 'Messages that a consumer has given up, and that nobody has retried or dismissed.',
        unit: '{message}',
      })
      .addCallback(async (result) => {
        const keys = this.counting.run('', () => this.failed.keys());
        // While NATS is down this metric is missing, and the others are not held up.
        if (await endsWithin(keys, collectionLimitMs).catch(() => false)) result.observe((await keys).length);
      });
  }
}
