import { Injectable } from '@nestjs/common';
import { present } from '#domain';
import { messageOf } from '#errors';
import { Bus, workerAddress } from '#messaging';
import { AgentService, LifecycleService, SleepCause, type Tenancy } from '#protocol';
import { loggerFor } from '#telemetry';
import { type Candidate, chooseVictims } from './victims.js';
import type { FullWorkers } from './worker-cache.js';

/** Those who wait for the same room. */
export type Shortage = {
  /** Where that room is taken, with the slots that count. */
  workers: FullWorkers;
  /** The atespace of each waiter, in the order of their turns. */
  waiters: string[];
  waitedMs: number;
  /** Set if it is this atespace's quota that is full, so that only its own actors can make way. */
  within?: string;
};

export type Report = { candidates: Candidate[]; tenancies: Tenancy[] };

const log = loggerFor('scheduler');

const answerLimitMs = 2000;
/** How long a waiter at its quota hopes for a long request to end. Ingress is to hear of the quota, and not time out. */
const quotaPatienceMs = 3000;

export function slotsByAtespace(reports: Report[]): Map<string, number> {
  const held = new Map<string, number>();
  for (const { atespace, hosted } of reports.flatMap(({ tenancies }) => tenancies))
    held.set(atespace, (held.get(atespace) ?? 0) + hosted);
  return held;
}

/** Suspends actors early to make room for others. */
@Injectable()
export class Evictor {
  private readonly evictions = new Map<string, { worker: string; atespace: string; finished: boolean }>();
  /** Each worker is asked once in a round. */
  private readonly reports = new Map<string, Promise<Report>>();

  constructor(private readonly bus: Bus) {}

  /** Call this before catching up with the log: a finished eviction counts until its room can be seen. */
  beginRound(): void {
    this.reports.clear();
    for (const [uid, { finished }] of this.evictions) if (finished) this.evictions.delete(uid);
  }

  /** Sees to one eviction for each waiter. False if no room is to be expected. */
  async makeRoom({ workers, waiters, waitedMs, within }: Shortage): Promise<boolean> {
    const counts = ({ atespace }: { atespace: string }): boolean =>
      within === undefined || atespace === within;
    const underWay = [...this.evictions.values()].filter(
      (eviction) => Object.hasOwn(workers, eviction.worker) && counts(eviction),
    ).length;
    if (underWay >= waiters.length) return true;

    const reports = await Promise.all(
      Object.entries(workers).map(async ([worker, used]) => ({ used, ...(await this.reportOf(worker)) })),
    );
    const held = slotsByAtespace(reports);
    const candidates = reports
      .flatMap((report) => report.candidates)
      .filter(({ actor }) => counts(present(actor)) && !this.evictions.has(present(actor).uid));
    for (const victim of chooseVictims(candidates, { waiters: waiters.slice(underWay), waitedMs, held }))
      void this.evict(victim);

    const isImpatient = within !== undefined && waitedMs > quotaPatienceMs;
    const immovable = (tenancies: Tenancy[]): number =>
      tenancies
        .filter(counts)
        .reduce((sum, { staying, serving }) => sum + staying + (isImpatient ? serving : 0), 0);
    return reports.some(({ used, tenancies }) => used > immovable(tenancies));
  }

  private reportOf(worker: string): Promise<Report> {
    const report = this.reports.get(worker) ?? this.ask(worker);
    this.reports.set(worker, report);
    return report;
  }

  async ask(worker: string): Promise<Report> {
    try {
      const options = {
        to: workerAddress(worker),
        patienceMs: 0,
        signal: AbortSignal.timeout(answerLimitMs),
      };
      const { actors, tenancies } = await this.bus.call(AgentService.method.listEvictable, {}, options);
      return { candidates: actors.map((actor) => ({ ...actor, worker })), tenancies };
    } catch {
      // It will answer again or be lost, and either changes things.
      return { candidates: [], tenancies: [] };
    }
  }

  /** Ends when the actor sleeps, or has refused to. */
  async sendToSleep({ actor, epoch }: Candidate): Promise<void> {
    await this.bus
      .call(LifecycleService.method.sleep, { actor, epoch, cause: SleepCause.EVICTION })
      .catch((err: unknown) => log.warn({ err, actor }, `An eviction failed: ${messageOf(err)}`));
  }

  private async evict(victim: Candidate): Promise<void> {
    const { uid, atespace } = present(victim.actor);
    const eviction = { worker: victim.worker, atespace, finished: false };
    this.evictions.set(uid, eviction);
    await this.sendToSleep(victim);
    eviction.finished = true;
  }
}
