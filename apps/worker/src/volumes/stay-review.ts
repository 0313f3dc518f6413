import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { backoff } from '#concurrency';
import { formatRef, isDriverName, isPortable } from '#domain';
import { messageOf } from '#errors';
import { Background, Bus, Nats } from '#messaging';
import { VolumeStayService } from '#protocol';
import { loggerFor } from '#telemetry';
import { Lease } from '../lease.js';
import { type Label, Shelf } from './shelf.js';
import { Volumes } from './volumes.js';

const log = loggerFor('worker');
const tickMs = 500;
const staysInACall = 200;

/**
 * Asks about the directories that no sandbox has mounted. One is removed only on the log's word, since it may
 * hold a volume's only copy. Those of portable volumes are asked about until they are saved and gone; the rest
 * cost nothing while their actors sleep.
 */
@Injectable()
export class StayReview implements OnApplicationBootstrap {
  private readonly open = new Map<string, { reviews: number; reviewAt: number; isDeleted: boolean }>();
  private listedAt: number | undefined;

  constructor(
    private readonly shelf: Shelf,
    private readonly volumes: Volumes,
    private readonly lease: Lease,
    private readonly nats: Nats,
    private readonly bus: Bus,
    private readonly background: Background,
  ) {
    volumes.onUse = (stayId) => this.soon(stayId);
  }

  onApplicationBootstrap(): void {
    this.background.every('The review of volumes', tickMs, async () => {
      // Only with a lease: by then, the sandboxes of an earlier process are known.
      if (!this.lease.isTrusted) return;
      // Word of a deletion is not repeated for a worker that was away.
      if (this.listedAt === undefined || this.listedAt < (this.nats.connectedSince ?? 0))
        await this.openAll();
      const now = performance.now();
      await this.review([...this.open].flatMap(([stayId, { reviewAt }]) => (reviewAt <= now ? stayId : [])));
    });
  }

  async reviewDeleted(stayId: string): Promise<void> {
    this.soon(stayId, true);
    if (this.lease.isTrusted) await this.review([stayId]);
  }

  /** For a purge, which does not wait for the next round. */
  async reviewAll(): Promise<void> {
    await this.openAll();
    if (this.lease.isTrusted) await this.review([...this.open.keys()]);
  }

  private soon(stayId: string, isDeleted = this.open.get(stayId)?.isDeleted ?? false): void {
    this.open.set(stayId, { reviews: 0, reviewAt: performance.now() + tickMs, isDeleted });
  }

  private async openAll(): Promise<void> {
    const startedAt = performance.now();
    for (const stayId of await this.shelf.stayIds()) this.soon(stayId);
    this.listedAt = startedAt;
  }

  private async review(stayIds: string[]): Promise<void> {
    const unmounted = stayIds.filter((stayId) => !this.volumes.userOf(stayId));
    while (unmounted.length > 0) await this.ask(await this.labelsOf(unmounted.splice(0, staysInACall)));
  }

  private async ask(labels: Map<string, Label>): Promise<void> {
    if (labels.size === 0) return;
    const asked = new Map([...labels.keys()].map((stayId) => [stayId, this.open.get(stayId)]));
    const stays = Object.fromEntries([...labels].map(([stayId, { volume }]) => [stayId, volume]));
    const { signal } = this.background;
    const { ended } = await this.bus.call(VolumeStayService.method.checkStays, { stays }, { signal });
    for (const [stayId, label] of labels) {
      const entry = asked.get(stayId);
      if (this.volumes.userOf(stayId)) continue;
      if (ended.includes(stayId)) {
        if (entry?.isDeleted || !(await this.shelf.isOfAnotherLog(label)))
          await this.volumes.release(stayId, label);
        else
          log.warn(
            `${this.shelf.directoryOf(stayId)} has the volume "${formatRef(label.volume)}" of another event log, and is left alone.`,
          );
        this.open.delete(stayId);
      } else if (isPortable(label)) {
        if (entry) entry.reviewAt = performance.now() + backoff(++entry.reviews, tickMs, 60_000);
      } else if (this.open.get(stayId) === entry) {
        this.open.delete(stayId);
      }
    }
  }

  private async labelsOf(stayIds: string[]): Promise<Map<string, Label>> {
    const labels = new Map<string, Label>();
    for (const stayId of stayIds) {
      try {
        const label = await this.shelf.labelOf(stayId);
        if (!isDriverName(label.driver)) throw new Error(`its driver "${label.driver}" is unknown`);
        labels.set(stayId, label);
      } catch (err) {
        this.open.delete(stayId);
        if (this.shelf.has(stayId))
          log.warn(
            { err },
            `${this.shelf.directoryOf(stayId)} cannot be read, and is left alone: ${messageOf(err)}`,
          );
      }
    }
    return labels;
  }
}
