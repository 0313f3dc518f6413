import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Batcher } from '#concurrency';
import { allKinds } from '#domain';
import { Reactions } from '#event-store';
import { Bus } from '#messaging';
import type { ObjectStore, StoredObject } from '#object-store';
import { Holds } from '#projections';
import { AgentService, snapshotIdOf, snapshotPrefix, snapshotsRoot } from '#protocol';
import { SnapshotStores } from '#service-host';
import { BackupHolds, unlessBackingUp } from './backup-holds.js';
import { StoreClaims } from './store-claims.js';

export type Tally = { objects: number; bytes: number };

const batchSize = 1000;
const restMs = 100;
/** Their prefixes are listed one after the other. */
const snapshotsAtOnce = 16;

const snapshotIdsOf = (keys: string[]): string[] => [
  ...new Set(keys.flatMap((key) => snapshotIdOf(key) ?? [])),
];

/**
 * Deletes snapshot data that nothing holds. It lists first and asks about holds afterwards: an intent is in
 * the log before its first object is in the store, so whatever was listed is either seen to be held or dead.
 */
@Injectable()
export class SnapshotCollector implements OnApplicationBootstrap {
  /** Each suspend releases a snapshot, and asking about holds costs the same for one as for many. */
  private readonly releases = new Batcher<string>(
    (keys) => unlessBackingUp(this.collectReleased(keys)),
    restMs,
  );

  constructor(
    private readonly stores: SnapshotStores,
    private readonly claims: StoreClaims,
    private readonly holds: Holds,
    private readonly backups: BackupHolds,
    private readonly reactions: Reactions,
    private readonly bus: Bus,
  ) {}

  onApplicationBootstrap(): void {
    for (const kind of allKinds.filter(({ holds }) => holds)) {
      this.reactions.add({
        name: `collect-after-${kind.name}`,
        kind,
        when: ({ released }) => snapshotIdsOf(released).length > 0,
        run: ({ released }) => this.releases.add(released),
      });
    }
  }

  async collect({ dryRun }: { dryRun: boolean }, prefixes = [snapshotsRoot]): Promise<Tally> {
    await this.claims.verify();
    const tally = { objects: 0, bytes: 0 };
    for (const store of this.stores.all()) {
      for await (const listed of batchesOf(store, prefixes)) {
        const dead = await this.unheldAmong(listed);
        tally.objects += dead.length;
        for (const { size } of dead) tally.bytes += size;
        if (dead.length > 0 && !dryRun)
          await this.delete(
            store,
            dead.map(({ key }) => key),
          );
      }
    }
    return tally;
  }

  private async collectReleased(keys: string[]): Promise<void> {
    const prefixes = snapshotIdsOf(keys).map(snapshotPrefix);
    const portions: Promise<Tally>[] = [];
    while (prefixes.length > 0)
      portions.push(this.collect({ dryRun: false }, prefixes.splice(0, snapshotsAtOnce)));
    await Promise.all(portions);
  }

  private async unheldAmong(listed: StoredObject[]): Promise<StoredObject[]> {
    const keys = listed.map(({ key }) => key);
    const held = await this.holds.heldAmong([...keys, ...snapshotIdsOf(keys).map(snapshotPrefix)]);
    return listed.filter(({ key }) => !held.has(key) && !held.has(snapshotPrefix(snapshotIdOf(key) ?? '')));
  }

  private async delete(store: ObjectStore, keys: string[]): Promise<void> {
    await this.backups.refuseDuringBackup();
    await store.delete(keys);
    this.bus.announce(AgentService.method.forgetSnapshots, { snapshotIds: snapshotIdsOf(keys) });
  }
}

async function* batchesOf(store: ObjectStore, prefixes: string[]): AsyncGenerator<StoredObject[]> {
  const batch: StoredObject[] = [];
  for (const prefix of prefixes) {
    for await (const object of store.list(prefix))
      if (batch.push(object) === batchSize) yield batch.splice(0);
  }
  if (batch.length > 0) yield batch;
}
