import { dirname } from 'node:path';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { syncDirectory } from '#file-trees';
import { Background, Nats } from '#messaging';
import { Images } from '../images/images.js';
import { Instances } from '../instances/instances.js';
import { Lease } from '../lease.js';
import { SandboxBuilder } from '../starting/sandbox-builder.js';
import { StayReview } from '../volumes/stay-review.js';
import { WorkerConfig } from '../worker-config.js';
import { Captures } from './captures.js';
import { DiskSpace, type Evictable } from './disk-space.js';
import { Runtimes } from './runtimes.js';
import { digestsOf } from './saved-state.js';
import { SnapshotCache } from './snapshot-cache.js';

const tickMs = 1000;
const reconcileIntervalMs = 10 * 60_000;

/** Removes what nothing uses from this disk: when room is short, and when it has left the store. */
@Injectable()
export class Housekeeping implements OnApplicationBootstrap {
  private reconciledAt: number | undefined;

  constructor(
    private readonly disk: DiskSpace,
    private readonly cache: SnapshotCache,
    private readonly images: Images,
    private readonly runtimes: Runtimes,
    private readonly instances: Instances,
    private readonly builder: SandboxBuilder,
    private readonly captures: Captures,
    private readonly stays: StayReview,
    private readonly lease: Lease,
    private readonly nats: Nats,
    private readonly background: Background,
    private readonly config: WorkerConfig,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    // A capture is only as durable as the directories above it. The worker may have no rights above its own.
    await syncDirectory(this.config.directory);
    await syncDirectory(dirname(this.config.directory)).catch(() => {});

    this.disk.evictFrom(() => this.evictables());
    // Only with a lease: by then, the sandboxes of an earlier process are known.
    this.background.every('Keeping room on the disk', tickMs, async () => {
      if (this.lease.isTrusted) await this.disk.keepHeadroom();
    });
    this.background.every('Comparing the caches with the store', tickMs, async (signal) => {
      if (this.lease.isTrusted && this.isReconcileDue()) await this.reconcile(signal);
    });
  }

  /** For a purge, which does not wait for the next round. */
  async dropDeleted(): Promise<void> {
    await this.captures.reviewAll();
    await this.stays.reviewAll();
    await this.reconcile(this.background.signal);
  }

  private evictables(): Evictable[] {
    const inUse = this.digestsInUse();
    return [...this.cache.evictables(), ...this.images.evictables(inUse), ...this.runtimes.evictables(inUse)];
  }

  /** A paused actor counts: its runtime may be in no store, and it should wake while the store is down. */
  private digestsInUse(): Set<string> {
    const holders = [...this.instances.all(), ...this.captures.all()];
    const held = holders.flatMap(({ provenance }) => (provenance ? digestsOf(provenance) : []));
    return new Set([...held, ...this.builder.digestsInUse]);
  }

  /** Word of a deletion is not repeated for a worker that was cut off. */
  private isReconcileDue(): boolean {
    const { reconciledAt } = this;
    if (reconciledAt === undefined || reconciledAt < (this.nats.connectedSince ?? 0)) return true;
    return performance.now() - reconciledAt > reconcileIntervalMs;
  }

  private async reconcile(signal: AbortSignal): Promise<void> {
    const startedAt = performance.now();
    await Promise.all(this.runtimes.evictables(this.digestsInUse()).map((runtime) => runtime.evict()));
    await this.cache.forgetDeleted(signal);
    await this.images.forgetDeleted(() => this.digestsInUse());
    this.reconciledAt = startedAt;
  }
}
