import { toJsonString } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { formatRef, present } from '#domain';
import { TorporError } from '#errors';
import { type Placement, type PlaceRequest, RequirementsSchema } from '#protocol';
import { CacheFeed } from './cache-feed.js';
import { Evictor } from './evictor.js';
import { type FullWorkers, WorkerCache } from './worker-cache.js';

type Waiter = {
  request: PlaceRequest;
  since: number;
  resolve(placement: Placement | undefined): void;
  reject(error: unknown): void;
};

/** Waiters with the same requirements, oldest first, for whom there is no room. */
type Blocked = { waiters: Waiter[]; workers: FullWorkers };

const waiterLimit = 4096;
const waitLimitMs = 25_000;
const recheckMs = 100;

/** Places actors, first come first served. One waits only while room can still be expected. */
@Injectable()
export class WaitingRoom {
  private readonly waiters = new Set<Waiter>();
  private serving = false;

  constructor(
    private readonly cache: WorkerCache,
    private readonly feed: CacheFeed,
    private readonly evictor: Evictor,
  ) {}

  /** Undefined if the epoch has begun already. */
  async place(request: PlaceRequest): Promise<Placement | undefined> {
    // Also before a success, so that a drain or a label that was acknowledged is never overlooked.
    await this.feed.catchUp();
    if (this.waiters.size === 0) {
      const result = await this.cache.claim(request, this.feed.leastCheckpoint);
      if (result.outcome === 'claimed') return result.placement;
    }
    if (this.waiters.size >= waiterLimit) throw noRoom(request, `${waiterLimit} others are waiting for room`);
    return new Promise((resolve, reject) => {
      this.waiters.add({ request, since: performance.now(), resolve, reject });
      if (!this.serving) void this.serve();
    });
  }

  private async serve(): Promise<void> {
    this.serving = true;
    while (this.waiters.size > 0) {
      const changed = this.feed.nextChange(recheckMs);
      await this.serveOnce().catch((error: unknown) => this.refuse([...this.waiters], () => error));
      if (this.waiters.size > 0) await changed;
    }
    this.serving = false;
  }

  private async serveOnce(): Promise<void> {
    const waiters = [...this.waiters];
    this.evictor.forgetFinished();
    await this.feed.catchUp();
    for (const { waiters: blocked, workers } of await this.claimInOrder(waiters)) {
      const waitedMs = performance.now() - present(blocked[0]).since;
      if (Object.keys(workers).length === 0) this.refuse(blocked, noSuitableWorker);
      else if (!(await this.evictor.makeRoom(workers, blocked.length, waitedMs)))
        this.refuse(blocked, allKeptAwake);
    }
    const overdue = [...this.waiters].filter(({ since }) => performance.now() - since > waitLimitMs);
    this.refuse(overdue, (request) => noRoom(request, `none came free in ${waitLimitMs / 1000} s`));
  }

  private async claimInOrder(waiters: Waiter[]): Promise<Iterable<Blocked>> {
    const blocked = new Map<string, Blocked>();
    for (const waiter of waiters) {
      const needs = toJsonString(RequirementsSchema, present(waiter.request.requirements));
      if (blocked.get(needs)?.waiters.push(waiter)) continue;
      const result = await this.cache.claim(waiter.request, this.feed.leastCheckpoint);
      if (result.outcome === 'behind') return [];
      if (result.outcome === 'full') {
        blocked.set(needs, { waiters: [waiter], workers: result.workers });
      } else {
        this.waiters.delete(waiter);
        waiter.resolve(result.outcome === 'claimed' ? result.placement : undefined);
      }
    }
    return blocked.values();
  }

  private refuse(waiters: Waiter[], errorFor: (request: PlaceRequest) => unknown): void {
    for (const waiter of waiters) {
      this.waiters.delete(waiter);
      waiter.reject(errorFor(waiter.request));
    }
  }
}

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
