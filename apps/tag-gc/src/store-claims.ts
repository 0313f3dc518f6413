import { text } from 'node:stream/consumers';
import { Injectable, Module, type OnModuleInit } from '@nestjs/common';
import { endsWithin } from '#concurrency';
import { hasCode, TorporError } from '#errors';
import { EventLog } from '#event-store';
import type { ObjectStore } from '#object-store';
import { SnapshotStores, storeProvider, theStore } from '#service-host';

const claimKey = 'log-id';
const startLimitMs = 5000;

/** Ties each store to one event log. To any other log, all that the store holds would look like garbage. */
@Injectable()
export class StoreClaims implements OnModuleInit {
  private verified = false;

  constructor(
    private readonly stores: SnapshotStores,
    private readonly log: EventLog,
  ) {}

  /** A store that is merely down must not keep the service from starting. */
  async onModuleInit(): Promise<void> {
    await endsWithin(this.verify(), startLimitMs).catch((error: unknown) => {
      if (!hasCode(error, 'UNAVAILABLE')) throw error;
    });
  }

  /** Call this before deleting anything. */
  async verify(): Promise<void> {
    if (this.verified) return;
    for (const store of this.stores.all()) await this.claim(store);
    this.verified = true;
  }

  private async claim(store: ObjectStore): Promise<void> {
    if ((await store.size(claimKey)) === undefined)
      await store.put(claimKey, Buffer.from(this.log.id), { ifAbsent: true });
    if ((await text(await store.get(claimKey))).trim() === this.log.id) return;
    throw new TorporError({
      code: 'FAILED_PRECONDITION',
      reason: 'STORE_OF_ANOTHER_LOG',
      message:
        'The store belongs to another event log than the one in NATS. Bring that log back, or use another store. ' +
        `To give up all that the store holds, delete its object "${claimKey}".`,
    });
  }
}

@Module({
  providers: [SnapshotStores, StoreClaims, storeProvider],
  exports: [SnapshotStores, StoreClaims, theStore],
})
export class StoresModule {}
