import { Inject, Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { allKinds } from '#domain';
import { Reactions } from '#event-store';
import { Background, Bus } from '#messaging';
import type { ObjectStore, StoredObject } from '#object-store';
import { Holds } from '#projections';
import { AgentService, snapshotIdOf, snapshotPrefix, snapshotsRoot } from '#protocol';
import { theStore } from '#service-host';

const sweepIntervalMs = 10 * 60_000;
const batchSize = 1000;

const snapshotIdsOf = (keys: string[]): string[] => [
  ...new Set(keys.flatMap((key) => snapshotIdOf(key) ?? [])),
];

/**
 * Deletes snapshot data that nothing holds. It lists first and asks about holds afterwards: an intent is in
 * the log before its first object is in the store, so whatever was listed is either seen to be held or dead.
 */
@Injectable()
export class Collector implements OnApplicationBootstrap {
  constructor(
    @Inject(theStore) private readonly store: ObjectStore,
    private readonly holds: Holds,
    private readonly reactions: Reactions,
    private readonly background: Background,
    private readonly bus: Bus,
  ) {}

  onApplicationBootstrap(): void {
    for (const kind of allKinds.filter(({ holds }) => holds)) {
      this.reactions.add({
        name: `collect-after-${kind.name}`,
        kind,
        when: ({ released }) => released.length > 0,
        run: ({ released }) => this.collect(snapshotIdsOf(released).map(snapshotPrefix)),
      });
    }
    // For what no event announces, such as the pieces that a lost worker went on uploading.
    this.background.every('The sweep', sweepIntervalMs, () => this.collect([snapshotsRoot]));
  }

  private async collect(prefixes: string[]): Promise<void> {
    const listed: StoredObject[] = [];
    for (const prefix of prefixes) {
      for await (const object of this.store.list(prefix)) {
        if (listed.push(object) === batchSize) await this.deleteUnheld(listed.splice(0));
      }
    }
    if (listed.length > 0) await this.deleteUnheld(listed);
  }

  private async deleteUnheld(listed: StoredObject[]): Promise<void> {
    const keys = listed.map(({ key }) => key);
    const held = await this.holds.heldAmong([...keys, ...snapshotIdsOf(keys).map(snapshotPrefix)]);
    const dead = keys.filter((key) => !held.has(key) && !held.has(snapshotPrefix(snapshotIdOf(key) ?? '')));
    if (dead.length === 0) return;
    await this.store.delete(dead);
    this.bus.announce(AgentService.method.forgetSnapshots, { snapshotIds: snapshotIdsOf(dead) });
  }
}
