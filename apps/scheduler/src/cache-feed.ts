import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { endsWithin } from '#concurrency';
import { TorporError } from '#errors';
import { EventLog, LogReader } from '#event-store';
import { Background } from '#messaging';
import { WorkerCache } from './worker-cache.js';

const projection = 'worker-cache';
const catchUpLimitMs = 15_000;
const recheckMs = 250;

export const cacheBehind = (): TorporError =>
  new TorporError({
    code: 'UNAVAILABLE',
    reason: 'CACHE_BEHIND',
    message: 'The scheduler is still catching up with the log. Try again.',
  });

/** Feeds the log into the worker cache, from the start whenever the cache's checkpoint is gone. */
@Injectable()
export class CacheFeed implements OnApplicationBootstrap {
  /** A cache whose checkpoint is below this is being rebuilt, and must not be trusted with a claim. */
  leastCheckpoint = 0;

  /** Resolves at the cache's next change, if anybody waits for that. */
  private change?: Promise<void>;
  private announceChange = (): void => {};

  constructor(
    private readonly cache: WorkerCache,
    private readonly log: EventLog,
    private readonly reader: LogReader,
    private readonly background: Background,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    this.leastCheckpoint = await this.log.lastSequence();
    this.background.keep('The worker cache', (signal) => this.feed(signal));
  }

  /** Waits until the cache holds every write that was acknowledged before this call. Gives the last of them. */
  async catchUp(): Promise<number> {
    const target = await this.log.lastSequence();
    const giveUpAt = performance.now() + catchUpLimitMs;
    for (;;) {
      const progressed = this.nextChange(recheckMs);
      if ((await this.cache.checkpoint()) >= target) return target;
      if (performance.now() > giveUpAt) throw cacheBehind();
      await progressed;
    }
  }

  /** As `catchUp`, for a claim, which itself finds out whether the cache has reached `leastCheckpoint`. */
  async catchUpForClaim(): Promise<void> {
    const target = await this.log.lastSequence();
    const askRedisAt = performance.now() + recheckMs;
    while (this.leastCheckpoint < target && performance.now() < askRedisAt) await this.nextChange(recheckMs);
    if (this.leastCheckpoint < target) await this.catchUp();
  }

  /** Resolves when the cache may have changed, or after the time. */
  async nextChange(limitMs: number): Promise<void> {
    this.change ??= new Promise((resolve) => {
      this.announceChange = resolve;
    });
    await endsWithin(this.change, limitMs);
  }

  private async feed(signal: AbortSignal): Promise<void> {
    if (!(await this.reader.canResume(projection, await this.cache.checkpoint()))) await this.cache.clear();
    let position = await this.cache.checkpoint();
    for await (const batch of this.reader.batchesFor(projection, position, signal)) {
      if (!(await this.cache.apply(batch, position))) throw new Error('Redis was emptied.');
      position = batch.at(-1)?.sequence ?? position;
      this.leastCheckpoint = Math.max(this.leastCheckpoint, position);
      // Also in a quiet second, so that those who stopped waiting do not pile up.
      this.change = undefined;
      this.announceChange();
    }
  }
}
