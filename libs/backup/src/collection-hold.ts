import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { pause } from '#concurrency';
import { allBackups, backupKind, backups } from '#domain';
import { hasReason } from '#errors';
import type { Resources } from '#event-store';

const lifeMs = 100_000;
const renewalIntervalMs = 20_000;

/** Keeps every replica of tag-gc from deleting anything, for as long as this process lives and no longer. */
export class CollectionHold {
  private readonly over = new AbortController();
  private renewing?: Promise<void>;

  /** Aborts if the hold is lost. */
  readonly signal: AbortSignal = this.over.signal;

  constructor(
    private readonly resources: Resources,
    private readonly backupId: string,
  ) {}

  async take(): Promise<void> {
    await this.extend(backups.start);
    this.renewing = this.keepRenewing();
  }

  /** Throws unless it has been held without a break. */
  renew(): Promise<void> {
    return this.extend(backups.renew);
  }

  async release(outcome: { finished: boolean }): Promise<void> {
    this.over.abort();
    await this.renewing;
    // Otherwise it expires.
    await this.resources
      .execute(backupKind, allBackups, (record) => backups.end(record, this.backupId, outcome))
      .catch(() => {});
  }

  private async keepRenewing(): Promise<void> {
    while (!this.signal.aborted) {
      try {
        await pause(renewalIntervalMs, this.signal);
        await this.renew();
      } catch (error) {
        if (hasReason(error, 'BACKUP_EXPIRED')) this.over.abort(error);
      }
    }
  }

  private async extend(decide: typeof backups.renew): Promise<void> {
    const term = { backupId: this.backupId, expireTime: timestampFromMs(Date.now() + lifeMs) };
    await this.resources.execute(backupKind, allBackups, (record) => decide(record, term));
  }
}
