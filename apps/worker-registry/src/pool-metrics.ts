import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import type { ObservableResult } from '@opentelemetry/api';
import { endsWithin } from '#concurrency';
import { identityOf, type MetricAttributes, poolAttributes, present, takesActors } from '#domain';
import { Catalog, workerListing } from '#projections';
import type { WorkerRecord } from '#protocol';
import { meter } from '#telemetry';

const states = ['idle', 'partial', 'at_capacity', 'unschedulable'] as const;
const collectionLimitMs = 1000;

function stateOf(worker: WorkerRecord, actors: number): (typeof states)[number] {
  if (!takesActors(worker)) return 'unschedulable';
  if (actors >= (worker.capacity?.actors ?? 0)) return 'at_capacity';
  return actors === 0 ? 'idle' : 'partial';
}

/** Reports how many workers each pool has in each state. */
@Injectable()
export class PoolMetrics implements OnApplicationBootstrap {
  constructor(private readonly catalog: Catalog) {}

  onApplicationBootstrap(): void {
    meter
      .createObservableUpDownCounter('ate.workerpool.workers', {
        description: 'Workers by state.',
        unit: '{worker}',
      })
      // While Postgres is down this metric is missing, and the others are not held up.
      .addCallback(
        async (result) =>
          void (await endsWithin(
            this.observe(result).catch(() => {}),
            collectionLimitMs,
          )),
      );
  }

  private async observe(result: ObservableResult): Promise<void> {
    const records = await this.catalog.all(workerListing);
    const allocationOf = await this.catalog.allocations(records.map((worker) => identityOf(worker).name));
    const pools = new Map<string, { attributes: MetricAttributes; states: string[] }>();
    for (const worker of records) {
      const spec = present(worker.spec);
      const attributes = { ...poolAttributes(spec), 'ate.sandbox.class': spec.sandboxClass };
      const key = JSON.stringify(attributes);
      const pool = pools.get(key) ?? { attributes, states: [] as string[] };
      pool.states.push(stateOf(worker, allocationOf(identityOf(worker).name).actors));
      pools.set(key, pool);
    }
    for (const pool of pools.values()) {
      for (const state of states) {
        result.observe(pool.states.filter((other) => other === state).length, {
          ...pool.attributes,
          'ate.worker.state': state,
        });
      }
    }
  }
}
