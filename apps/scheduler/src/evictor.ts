import { Injectable } from '@nestjs/common';
import { present } from '#domain';
import { messageOf } from '#errors';
import { Bus, workerAddress } from '#messaging';
import { AgentService, type Evictable, LifecycleService, SleepCause } from '#protocol';
import { loggerFor } from '#telemetry';
import type { FullWorkers } from './worker-cache.js';

type Candidate = Evictable & { worker: string };

const log = loggerFor('scheduler');

/** How long a waiter lets actors at work alone, in the hope that one falls idle. */
const sparesBusyMs = 1000;
const answerLimitMs = 2000;

/** Suspends actors early to make room for others. */
@Injectable()
export class Evictor {
  private readonly evictions = new Map<string, { worker: string; finished: boolean }>();

  constructor(private readonly bus: Bus) {}

  /** Call this before catching up with the log: a finished eviction counts until its room can be seen. */
  forgetFinished(): void {
    for (const [uid, { finished }] of this.evictions) if (finished) this.evictions.delete(uid);
  }

  /** Sees to one eviction for each waiter, longest idle first. False if no room is to be expected. */
  async makeRoom(workers: FullWorkers, waiters: number, waitedMs: number): Promise<boolean> {
    const underWay = [...this.evictions.values()].filter(({ worker }) =>
      Object.hasOwn(workers, worker),
    ).length;
    if (underWay >= waiters) return true;

    const reports = await Promise.all(
      Object.entries(workers).map(([worker, used]) => this.ask(worker, used)),
    );
    const victims = reports
      .flatMap(({ candidates }) => candidates)
      .filter(
        ({ actor, idleMs }) =>
          !this.evictions.has(present(actor).uid) && (idleMs > 0 || waitedMs > sparesBusyMs),
      )
      .sort((a, b) => b.idleMs - a.idleMs)
      .slice(0, waiters - underWay);
    for (const victim of victims) void this.evict(victim);
    return reports.some(({ hopeful }) => hopeful);
  }

  private async ask(worker: string, used: number): Promise<{ candidates: Candidate[]; hopeful: boolean }> {
    try {
      const options = {
        to: workerAddress(worker),
        patienceMs: 0,
        signal: AbortSignal.timeout(answerLimitMs),
      };
      const { actors, staying } = await this.bus.call(AgentService.method.listEvictable, {}, options);
      return { candidates: actors.map((actor) => ({ ...actor, worker })), hopeful: used > staying };
    } catch {
      // It will answer again or be lost, and either changes things.
      return { candidates: [], hopeful: true };
    }
  }

  private async evict({ actor, epoch, worker }: Candidate): Promise<void> {
    const eviction = { worker, finished: false };
    this.evictions.set(present(actor).uid, eviction);
    await this.bus
      .call(LifecycleService.method.sleep, { actor, epoch, cause: SleepCause.EVICTION })
      .catch((err: unknown) => log.warn({ err, actor }, `An eviction failed: ${messageOf(err)}`));
    eviction.finished = true;
  }
}
