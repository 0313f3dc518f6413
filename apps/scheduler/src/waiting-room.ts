import { toJsonString } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { formatRef, present, tooManyRunning } from '#domain';
import { TorporError } from '#errors';
import type { Holder } from '#fairness';
import { type Placement, type PlaceRequest, RequirementsSchema } from '#protocol';
import { CacheFeed } from './cache-feed.js';
import { Evictor } from './evictor.js';
import { Lines } from './lines.js';
import { type FullWorkers, payerIn, WorkerCache } from './worker-cache.js';

type Waiter = Holder & {
  request: PlaceRequest;
  /** Its requirements, as a key. */
  needs: string;
  since: number;
  resolve(placement: Placement | undefined): void;
  reject(error: unknown): void;
};

/** Waiters, in turn, who lack the same thing: room on the same workers, or `within` one atespace's quota. */
type Blocked = { waiters: Waiter[]; workers: FullWorkers; within?: string };

const waiterLimit = 4096;
const waitLimitMs = 25_000;
const recheckMs = 100;
/** A round that has placed this many begins anew, so that whoever came meanwhile gets a turn. */
const placementsPerRound = 16;

/** Places actors. Atespaces take turns, and one waits only while room can still be expected. */
@Injectable()
export class WaitingRoom {
  private readonly lines = new Lines<Waiter>(waiterLimit);
  /** The atespaces that the last round found at their quota. They stand in nobody else's way. */
  private atQuota = new Set<string>();
  private serving = false;

  constructor(
    private readonly cache: WorkerCache,
    private readonly feed: CacheFeed,
    private readonly evictor: Evictor,
  ) {}

  /** Undefined if the epoch has begun already. */
  async place(request: PlaceRequest): Promise<Placement | undefined> {
    // Also before a success, so that a drain or a label that was acknowledged is never overlooked.
    await this.feed.catchUpForClaim();
    const atespace = payerIn(request);
    if (this.lines.atespaces.every((other) => other !== atespace && this.atQuota.has(other))) {
      const result = await this.cache.claim(request, this.feed.leastCheckpoint);
      if (result.outcome === 'claimed') return result.placement;
    }
    return new Promise((resolve, reject) => {
      const needs = toJsonString(RequirementsSchema, present(request.requirements));
      const { uid } = present(request.actor);
      const waiter = { atespace, uid, request, needs, since: performance.now(), resolve, reject };
      const turnAway = (): void =>
        reject(
          noRoom(
            request,
            `${waiterLimit} others are waiting for room, and its atespace has its share of those`,
          ),
        );
      if (!this.lines.join(waiter, turnAway)) turnAway();
      else if (!this.serving) void this.serve();
    });
  }

  private async serve(): Promise<void> {
    this.serving = true;
    while (this.lines.atespaces.length > 0) {
      const changed = this.feed.nextChange(recheckMs);
      await this.serveOnce().catch((error: unknown) => this.refuse(this.lines.inTurn(), () => error));
      if (this.lines.atespaces.length > 0) await changed;
    }
    this.atQuota.clear();
    this.serving = false;
  }

  private async serveOnce(): Promise<void> {
    this.evictor.beginRound();
    const waiters = this.lines.inTurn();
    await this.feed.catchUp();
    await this.serveReserved(waiters);
    const groups = await this.claimInTurn(waiters);
    this.atQuota = new Set(groups.flatMap(({ within }) => within ?? []));
    for (const { waiters: blocked, workers, within } of groups) {
      const waitedMs = performance.now() - Math.min(...blocked.map(({ since }) => since));
      const shortage = { workers, within, waitedMs, waiters: blocked.map(({ atespace }) => atespace) };
      if (within === undefined && Object.keys(workers).length === 0) this.refuse(blocked, noSuitableWorker);
      else if (!(await this.evictor.makeRoom(shortage)))
        this.refuse(blocked, within ? atItsQuota : allKeptAwake);
    }
    const overdue = waiters.filter(({ since }) => performance.now() - since > waitLimitMs);
    this.refuse(overdue, (request) =>
      this.atQuota.has(payerIn(request)) && request.runningLimit !== undefined
        ? atItsQuota(request)
        : noRoom(request, `none came free in ${waitLimitMs / 1000} s`),
    );
  }

  /** Those with reserved room have no turn to wait for, and others may be waiting for that very room. */
  private async serveReserved(waiters: Waiter[]): Promise<void> {
    const members = waiters.filter(({ request }) => request.inStack);
    const reserved = await this.cache.reservedAmong(members.map(({ uid }) => uid));
    for (const waiter of members.filter(({ uid }) => reserved.has(uid))) {
      const result = await this.cache.claim(waiter.request, this.feed.leastCheckpoint, true);
      if (result.outcome !== 'claimed') continue;
      this.lines.remove(waiter);
      waiter.resolve(result.placement);
    }
  }

  /** Places whom it can. No more of an atespace's waiters count as lacking room than its quota would let run. */
  private async claimInTurn(waiters: Waiter[]): Promise<Blocked[]> {
    const lackingRoom = new Map<string, Blocked>();
    const lackingQuota = new Map<string, Blocked>();
    const allowances = new Map<string, number>();
    let placed = 0;
    for (const waiter of waiters) {
      const { atespace, needs, request } = waiter;
      const isLimited = request.runningLimit !== undefined;
      if (!this.lines.has(waiter) || allowances.get(atespace) === 0) continue;
      if (isLimited && lackingQuota.get(atespace)?.waiters.push(waiter)) continue;

      if (!lackingRoom.has(needs) || (isLimited && !allowances.has(atespace))) {
        const result = await this.cache.claim(request, this.feed.leastCheckpoint, lackingRoom.has(needs));
        if (result.outcome === 'behind') return [];
        if (result.outcome === 'pending') continue;
        if (result.outcome === 'quota') {
          lackingQuota.set(atespace, { waiters: [waiter], workers: result.workers, within: atespace });
          continue;
        }
        if (result.outcome !== 'full') {
          this.lines.served(waiter);
          waiter.resolve(result.outcome === 'claimed' ? result.placement : undefined);
          if (++placed === placementsPerRound) return [];
          continue;
        }
        if (!lackingRoom.has(needs)) lackingRoom.set(needs, { waiters: [], workers: result.workers });
        if (!allowances.has(atespace) && isLimited)
          allowances.set(atespace, present(request.runningLimit) - result.running);
      }
      const blocked = present(lackingRoom.get(needs));
      blocked.waiters.push(waiter);
      const allowance = allowances.get(atespace);
      // One that no worker suits is about to be refused, and takes nothing from those behind it.
      if (allowance !== undefined && Object.keys(blocked.workers).length > 0)
        allowances.set(atespace, allowance - 1);
    }
    return [...lackingQuota.values(), ...lackingRoom.values()];
  }

  private refuse(waiters: Waiter[], errorFor: (request: PlaceRequest) => unknown): void {
    for (const waiter of waiters.filter((each) => this.lines.has(each))) {
      this.lines.remove(waiter);
      waiter.reject(errorFor(waiter.request));
    }
  }
}

const atItsQuota = (request: PlaceRequest): TorporError =>
  tooManyRunning(payerIn(request), present(request.runningLimit));

const noRoom = ({ actor }: PlaceRequest, why: string, reason = 'NO_ROOM'): TorporError =>
  new TorporError({
    code: 'RESOURCE_EXHAUSTED',
    reason,
    message: `No worker can take the actor "${formatRef(present(actor))}": ${why}.`,
  });

const allKeptAwake = (request: PlaceRequest): TorporError =>
  noRoom(
    request,
    'those that suit it are full of actors that are kept awake. Suspend one, or add workers or slots',
  );

function noSuitableWorker(request: PlaceRequest): TorporError {
  const { worker } = present(request.requirements);
  const why = worker
    ? `it is paused on "${worker}", which is away, draining or no longer suits it. Suspend it to let it move`
    : 'no active worker has its sandbox class, the labels of its selectors, and the CPU and memory that it needs';
  return noRoom(request, why, 'NO_SUITABLE_WORKER');
}
