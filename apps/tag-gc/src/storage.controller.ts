import { Controller, type OnApplicationBootstrap } from '@nestjs/common';
import { backupKind, backupsUnderWay } from '#domain';
import { Reactions } from '#event-store';
import { Background, Handles, type Reply } from '#messaging';
import { type CollectGarbageRequest, StorageService } from '#protocol';
import { BackupHolds, unlessBackingUp } from './backup-holds.js';
import { BlobCollector } from './images/blob-collector.js';
import { KeyCollector } from './key-collector.js';
import { SnapshotCollector, type Tally } from './snapshot-collector.js';

const { collectGarbage } = StorageService.method;
const sweepIntervalMs = 10 * 60_000;

/** Sweeps the whole store, for what no event announces, such as the pieces that a lost worker uploaded. */
@Controller()
export class StorageController implements OnApplicationBootstrap {
  constructor(
    private readonly snapshots: SnapshotCollector,
    private readonly blobs: BlobCollector,
    private readonly keys: KeyCollector,
    private readonly backups: BackupHolds,
    private readonly reactions: Reactions,
    private readonly background: Background,
  ) {}

  onApplicationBootstrap(): void {
    const sweep = (): Promise<void> => unlessBackingUp(this.sweep({ dryRun: false }));
    this.background.every('The sweep', sweepIntervalMs, sweep);
    this.reactions.add({
      name: 'sweep-after-backups',
      kind: backupKind,
      when: ({ state }) => backupsUnderWay(state).length === 0,
      run: sweep,
    });
  }

  @Handles(collectGarbage)
  async collectGarbage(request: CollectGarbageRequest): Promise<Reply<typeof collectGarbage>> {
    const { objects, bytes } = await this.sweep(request);
    return { objects: BigInt(objects), bytes: BigInt(bytes) };
  }

  private async sweep(options: { dryRun: boolean }): Promise<Tally> {
    if (!options.dryRun) await this.backups.refuseDuringBackup();
    const snapshots = await this.snapshots.collect(options);
    const blobs = await this.blobs.collect(options);
    if (!options.dryRun) await this.keys.collect();
    return { objects: snapshots.objects + blobs.objects, bytes: snapshots.bytes + blobs.bytes };
  }
}
