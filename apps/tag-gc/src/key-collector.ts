import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import {
  actorKind,
  atespaceKind,
  atespaceUidOfKey,
  type Kind,
  keyHold,
  keyIdsAmong,
  pointKind,
  tagKind,
} from '#domain';
import { Reactions } from '#event-store';
import { Bus } from '#messaging';
import { Holds } from '#projections';
import { SnapshotKeyService } from '#protocol';
import { BackupHolds, unlessBackingUp } from './backup-holds.js';

const { listOrphanedKeys, destroyOrphanedKeys } = SnapshotKeyService.method;
const borrowers: Kind[] = [actorKind, pointKind, tagKind];

/**
 * Destroys the key of a deleted atespace once no snapshot needs it. It finds the atespace gone first and asks
 * about holds afterwards: from then on, a new hold can only come from an older one.
 */
@Injectable()
export class KeyCollector implements OnApplicationBootstrap {
  constructor(
    private readonly holds: Holds,
    private readonly backups: BackupHolds,
    private readonly reactions: Reactions,
    private readonly bus: Bus,
  ) {}

  onApplicationBootstrap(): void {
    this.reactions.add({
      name: 'collect-key-after-atespace',
      kind: atespaceKind,
      when: ({ state }) => !state,
      run: ({ uid }) => unlessBackingUp(this.collect([uid])),
    });
    for (const kind of borrowers) {
      this.reactions.add({
        name: `collect-keys-after-${kind.name}`,
        kind,
        when: ({ released }) => keyIdsAmong(released).length > 0,
        run: ({ released }) => unlessBackingUp(this.collect(keyIdsAmong(released).map(atespaceUidOfKey))),
      });
    }
  }

  /** Given no atespace, it looks at every key. */
  async collect(atespaceUids: string[] = []): Promise<void> {
    const { keyIds: orphans } = await this.bus.call(listOrphanedKeys, { atespaceUids }, { repeatable: true });
    if (orphans.length === 0) return;
    const held = await this.holds.heldAmong(orphans.map(keyHold));
    const keyIds = orphans.filter((keyId) => !held.has(keyHold(keyId)));
    if (keyIds.length === 0) return;
    await this.backups.refuseDuringBackup();
    await this.bus.call(destroyOrphanedKeys, { keyIds }, { repeatable: true });
  }
}
