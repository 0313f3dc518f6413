import { text } from 'node:stream/consumers';
import { Injectable, Module, type OnModuleInit } from '@nestjs/common';
import { endsWithin } from '#concurrency';
import { hasCode, TorporError } from '#errors';
import { EventLog } from '#event-store';
import { Background } from '#messaging';
import { claimKey, type ObjectStore } from '#object-store';
import { SnapshotStores, storeProvider, theStore } from '#service-host';
import { BackupHolds } from './backup-holds.js';

const startLimitMs = 5000;
const retryIntervalMs = 1000;

/** Ties each store to one event log. To any other log, all that the store holds would look like garbage. */
@Injectable()
export class StoreClaims implements OnModuleInit {
  private verified = false;

  constructor(
    private readonly stores: SnapshotStores,
    private readonly log: EventLog,
    private readonly background: Background,
  ) {}

  /** A store that is merely down must not keep the service from starting. */
  async onModuleInit(): Promise<void> {
    await endsWithin(this.verify(), startLimitMs).catch((error: unknown) => {
      if (!hasCode(error, 'UNAVAILABLE')) throw error;
    });
    // Workers write to no store that is unclaimed.
    this.background.every('The claim on the stores', retryIntervalMs, () => this.verify());
  }

  /** Call this before deleting anything. */
  async verify(): Promise<void> {
    if (this.verified) return;
    // Each by itself, so that one that is down keeps no other unclaimed.
    await Promise.all(this.stores.all().map((store) => this.claim(store)));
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
  providers: [BackupHolds, SnapshotStores, StoreClaims, storeProvider],
  exports: [BackupHolds, SnapshotStores, StoreClaims, theStore],
})
export class StoresModule {}
