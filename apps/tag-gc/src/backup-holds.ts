import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { allBackups, backupKind, backups, backupsUnderWay, preconditionFailed } from '#domain';
import { hasReason } from '#errors';
import { Resources } from '#event-store';
import { Background } from '#messaging';

const expiryIntervalMs = 15_000;

/** Holds collection off while a backup is under way. */
@Injectable()
export class BackupHolds implements OnApplicationBootstrap {
  constructor(
    private readonly resources: Resources,
    private readonly background: Background,
  ) {}

  onApplicationBootstrap(): void {
    this.background.every('The expiry of backups', expiryIntervalMs, async () => {
      await this.underWay();
    });
  }

  /**
   * Call this after finding data dead, and before deleting it. A backup that starts later has a log in which
   * the data is dead too.
   */
  async refuseDuringBackup(): Promise<void> {
    const [id] = await this.underWay();
    if (!id) return;
    throw preconditionFailed(
      'BACKUP_UNDER_WAY',
      `Nothing is deleted while the backup ${id} is under way. Collection starts by itself once that has ended, ` +
        'or two minutes after its process died.',
    );
  }

  private async underWay(): Promise<string[]> {
    const { after } = await this.resources.execute(backupKind, allBackups, (record) =>
      backups.expire(record, Date.now()),
    );
    return backupsUnderWay(after);
  }
}

/** For collection that nobody waits for. What it leaves is taken by the sweep that follows the last backup. */
export async function unlessBackingUp(collection: Promise<unknown>): Promise<void> {
  await collection.catch((error: unknown) => {
    if (!hasReason(error, 'BACKUP_UNDER_WAY')) throw error;
  });
}
