import { Injectable } from '@nestjs/common';
import { actorKind, bookingOf, globalRef, holderOf, identityOf, takesActors, workerKind } from '#domain';
import { Bus } from '#messaging';
import {
  type ActorRecord,
  ActorState,
  type CachedClaim,
  type CachedWorker,
  CacheInspectionService,
  type WorkerRecord,
} from '#protocol';
import type { Comparison, Difference, Inquiry } from './comparison.js';
import { LoggedStates } from './logged-states.js';

const { listClaims, listCachedWorkers } = CacheInspectionService.method;

const inCache = (reason: string, difference: string): Difference => ({
  reason,
  difference,
  remedy: 'Rebuild the cache with "torpor replay worker-cache".',
});

function claimDifference(actor: ActorRecord | undefined, claim?: CachedClaim): Difference | undefined {
  if (!actor?.placement) {
    const state = actor ? ActorState[actor.state] : 'not in the log';
    return claim && inCache('SLOT_STRAY', `It is ${state}, yet has a slot on the worker "${claim.worker}".`);
  }
  const place = `on the worker "${holderOf(actor)}" in epoch ${actor.epoch}`;
  if (!claim) return inCache('SLOT_MISSING', `It is placed ${place}, but has no slot there.`);
  const { cpuMillis, memoryBytes } = bookingOf(actor.template?.resources);
  if (claim.worker !== holderOf(actor) || claim.epoch !== actor.epoch)
    return inCache(
      'SLOT_DIFFERS',
      `It is placed ${place}, but its slot is on "${claim.worker}" in epoch ${claim.epoch}.`,
    );
  // Redis's JSON keeps 14 digits.
  const isBooked = (booked: number, wanted: number): boolean => Math.abs(booked - wanted) <= wanted * 1e-12;
  if (isBooked(claim.cpuMillis, cpuMillis) && isBooked(claim.memoryBytes, memoryBytes)) return undefined;
  return inCache('SLOT_DIFFERS', "Its slot books other amounts of CPU or memory than its template's.");
}

function workerDifference(worker: WorkerRecord | undefined, cached?: CachedWorker): Difference | undefined {
  const { leaseId = '', slots = 0, usedSlots = 0, claims = 0 } = cached ?? {};
  if (usedSlots !== claims) {
    const by = `${Math.abs(usedSlots - claims)} ${usedSlots > claims ? 'above' : 'below'}`;
    return inCache(
      'SLOTS_MISCOUNTED',
      `Its count of used slots is ${by} the number of actors that have one.`,
    );
  }
  const offered = worker && takesActors(worker) ? (worker.capacity?.actors ?? 0) : 0;
  if (slots !== offered)
    return inCache(
      'OFFER_DIFFERS',
      `The scheduler takes it to offer ${slots} slots, and the log says ${offered}.`,
    );
  if (offered === 0 || leaseId === worker?.lease?.id) return undefined;
  return inCache('OFFER_DIFFERS', 'The scheduler knows it by a lease that is not its own.');
}

/** Each placed actor has one slot in Redis, no other has any, and each worker's count is their number. */
@Injectable()
export class SchedulerComparison implements Comparison {
  readonly part = 'scheduler';

  constructor(
    private readonly states: LoggedStates,
    private readonly bus: Bus,
  ) {}

  async run(inquiry: Inquiry): Promise<void> {
    await this.compareClaims(inquiry);
    await this.compareWorkers(inquiry);
  }

  private async compareClaims(inquiry: Inquiry): Promise<void> {
    // First, so that a claim's actor is in the log by the time that is read.
    const claims = await this.claims();
    for await (const actors of this.states.all(actorKind, inquiry.signal)) {
      inquiry.count(actors.length);
      for (const actor of actors) {
        const { uid, ...ref } = identityOf(actor);
        const claim = claims.get(uid);
        claims.delete(uid);
        if (!claimDifference(actor, claim)) continue;
        const compare = async (now?: ActorRecord): Promise<Difference | undefined> =>
          claimDifference(now?.metadata?.uid === uid ? now : undefined, (await this.claims(uid)).get(uid));
        await inquiry.suspect(this.states.suspect(actorKind, ref, uid, compare));
      }
    }
    for (const uid of claims.keys()) {
      const look = async (): Promise<Difference | undefined> =>
        claimDifference(undefined, (await this.claims(uid)).get(uid));
      await inquiry.suspect({ kind: actorKind.name, ref: globalRef(uid), look });
    }
  }

  private async compareWorkers(inquiry: Inquiry): Promise<void> {
    const cached = await this.workers();
    const logged = new Map<string, WorkerRecord>();
    for await (const workers of this.states.all(workerKind, inquiry.signal))
      for (const worker of workers) logged.set(identityOf(worker).name, worker);
    inquiry.count(logged.size);
    for (const name of new Set([...logged.keys(), ...cached.keys()])) {
      if (!workerDifference(logged.get(name), cached.get(name))) continue;
      await inquiry.suspect(
        this.states.suspect(workerKind, globalRef(name), '', async (worker) =>
          workerDifference(worker, (await this.workers()).get(name)),
        ),
      );
    }
  }

  private async claims(actorUid = ''): Promise<Map<string, CachedClaim>> {
    const byUid = new Map<string, CachedClaim>();
    let pageToken = '';
    do {
      const page = await this.bus.call(listClaims, { actorUid, pageToken }, { repeatable: true });
      for (const claim of page.claims) byUid.set(claim.actorUid, claim);
      pageToken = page.nextPageToken;
    } while (pageToken);
    return byUid;
  }

  private async workers(): Promise<Map<string, CachedWorker>> {
    const { workers } = await this.bus.call(listCachedWorkers, {}, { repeatable: true });
    return new Map(workers.map((worker) => [worker.name, worker]));
  }
}
