import { Controller, type OnApplicationBootstrap } from '@nestjs/common';
import pLimit from 'p-limit';
import {
  allErasures,
  erasureKind,
  erasuresUnderWay,
  finishErasure,
  type Identity,
  identityOf,
  startErasure,
} from '#domain';
import { hasReason } from '#errors';
import { Erasure, Resources } from '#event-store';
import { Background, Bus, Handles, type Reply, workerAddress } from '#messaging';
import { Catalog, workerListing } from '#projections';
import * as pb from '#protocol';
import { StoredTraces } from './stored-traces.js';

const { countTraces, removeTraces } = pb.TraceService.method;

/** A projection says how far it has come only every 5 s. */
const readerWaitMs = 20_000;
const retryIntervalMs = 30_000;
const workersAtOnce = 16;

const counted = (what: string, count: number, note = ''): { what: string; count: bigint; note: string } => ({
  what,
  count: BigInt(count),
  note,
});

/** Removes what a purged atespace's resources have left in the store, on workers and in the log. */
@Controller()
export class TracesController implements OnApplicationBootstrap {
  constructor(
    private readonly resources: Resources,
    private readonly stored: StoredTraces,
    private readonly erasure: Erasure,
    private readonly catalog: Catalog,
    private readonly bus: Bus,
    private readonly background: Background,
  ) {}

  onApplicationBootstrap(): void {
    this.background.every('Erasing purged history', retryIntervalMs, async () => {
      for (const atespace of erasuresUnderWay(await this.resources.find(erasureKind, allErasures)))
        await this.erase(atespace, 0);
    });
  }

  @Handles(countTraces)
  async count({ atespace: metadata }: pb.CountTracesRequest): Promise<Reply<typeof countTraces>> {
    const atespace = identityOf({ metadata });
    const { snapshotObjects, blobs, keys, borrowedImages } = await this.stored.count(atespace);
    const { messages, failedMessages } = await this.erasure.count(atespace, this.background.signal);
    return {
      removed: [
        counted('snapshot-objects', snapshotObjects.going, 'Also from the caches of workers.'),
        counted('snapshot-keys', keys.going),
        counted('blobs', blobs.going, 'The parts of images.'),
        counted('log-messages', messages, 'With the last output of crashed sandboxes.'),
        counted('failed-messages', failedMessages),
      ],
      kept: [
        counted(
          'snapshot-objects',
          snapshotObjects.kept,
          'Other atespaces have them too, through a tag or template.',
        ),
        counted('snapshot-keys', keys.kept, 'Such objects need them.'),
        counted('borrowed-images', borrowedImages, 'Other atespaces run them, or have stored the same.'),
        counted('blobs', blobs.kept, 'Other images, other atespaces or workers have them too.'),
      ],
    };
  }

  @Handles(removeTraces)
  async remove({ atespace: metadata }: pb.RemoveTracesRequest): Promise<Reply<typeof removeTraces>> {
    const atespace = identityOf({ metadata });
    await this.resources.execute(erasureKind, allErasures, (record) => startErasure(record, atespace));
    // First, since it waits for the consumers, and so for the end of the golden builds that hold data too.
    const laggard = await this.erase(atespace, readerWaitMs);
    const isSwept = await this.sweep();
    const away = await this.clearWorkers();
    return {
      delays: [
        ...(laggard ? [`Its history stays in the log until the reader ${laggard} has caught up.`] : []),
        ...(isSwept ? [] : ['Its objects stay in the store until the backup under way has ended.']),
        ...away.map((name) => `The worker ${name} is away, and clears its disk when it returns.`),
      ],
    };
  }

  private async erase(atespace: Identity, waitMs: number): Promise<string | undefined> {
    const laggard = await this.erasure.erase(atespace, waitMs, this.background.signal);
    if (!laggard)
      await this.resources.execute(erasureKind, allErasures, (record) => finishErasure(record, atespace));
    return laggard;
  }

  /** False during a backup, whose end sets off a sweep. */
  private async sweep(): Promise<boolean> {
    try {
      await this.bus.call(pb.StorageService.method.collectGarbage, {});
      return true;
    } catch (error) {
      if (hasReason(error, 'BACKUP_UNDER_WAY')) return false;
      throw error;
    }
  }

  /** Gives those that it could not reach. A worker does the same by itself when it connects, and every 10 minutes. */
  private async clearWorkers(): Promise<string[]> {
    const away: string[] = [];
    const limit = pLimit(workersAtOnce);
    const visits: Promise<unknown>[] = [];
    for await (const worker of this.catalog.each(workerListing)) {
      const { name } = identityOf(worker);
      const options = { to: workerAddress(name), patienceMs: 1000 };
      const visit = (): Promise<unknown> =>
        this.bus.call(pb.AgentService.method.dropDeleted, {}, options).catch(() => away.push(name));
      visits.push(worker.lease ? limit(visit) : Promise.resolve(away.push(name)));
    }
    await Promise.all(visits);
    return away.sort();
  }
}
