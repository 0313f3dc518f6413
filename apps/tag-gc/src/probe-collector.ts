import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Background } from '#messaging';
import type { ObjectStore } from '#object-store';
import { SnapshotStores } from '#service-host';

const intervalMs = 10 * 60_000;

/** Deletes the probes of processes that were killed while they tried a store: those that are seen twice. */
@Injectable()
export class ProbeCollector implements OnApplicationBootstrap {
  private readonly seen = new Map<ObjectStore, Set<string>>();

  constructor(
    private readonly stores: SnapshotStores,
    private readonly background: Background,
  ) {}

  onApplicationBootstrap(): void {
    this.background.every('The sweep of probes', intervalMs, () => this.collect());
  }

  async collect(): Promise<void> {
    for (const store of this.stores.all()) {
      const listed: string[] = [];
      for await (const { key } of store.list('probes/')) listed.push(key);
      const stale = listed.filter((key) => this.seen.get(store)?.has(key));
      if (stale.length > 0) await store.delete(stale);
      this.seen.set(store, new Set(listed));
    }
  }
}
