import { Injectable } from '@nestjs/common';
import { identityOf } from '#domain';
import { Bus, workerAddress } from '#messaging';
import { Catalog, workerListing } from '#projections';
import { MeterHolderService } from '#protocol';

const waitMs = 4000;

@Injectable()
export class WorkerMeters {
  constructor(
    private readonly catalog: Catalog,
    private readonly bus: Bus,
  ) {}

  /** Has the workers report up to now, for one atespace or for all, and gives the number of those that did not. */
  async collect(atespace: string): Promise<number> {
    const records = await this.catalog.all(workerListing);
    const flushes = records
      .filter(({ lease }) => lease)
      .map((worker) => {
        const options = {
          to: workerAddress(identityOf(worker).name),
          patienceMs: 0,
          signal: AbortSignal.timeout(waitMs),
        };
        return this.bus.call(MeterHolderService.method.flushMeters, { atespace }, options);
      });
    return (await Promise.allSettled(flushes)).filter(({ status }) => status === 'rejected').length;
  }
}
