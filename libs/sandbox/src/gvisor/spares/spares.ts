import { availableParallelism } from 'node:os';
import { isDeepStrictEqual } from 'node:util';
import type { Footprint } from '../footprint.js';
import { partsOf, type Recipe } from '../recipe.js';
import { exclusiveSourcesOf, movableEntriesOf } from './exclusive-mounts.js';
import { Spare, shapeOf } from './spare.js';

/** After a restore, the cores belong to the request that it was for. */
const refillDelayMs = 200;
/** A spare keeps its runtime's file on the disk, even once that is deleted. */
const shelfLifeMs = 30 * 60_000;

type Order = { shape: unknown; recipe: Recipe };
type Kept = { shape: unknown; spare: Promise<Spare | undefined>; expiry: NodeJS.Timeout };

/** A spare for one restore, and the entries of each exclusive mount that it is to take over. */
export type Claim = { spare: Spare; entries: Map<string, Buffer[]> };

export type SparesOptions = {
  limit: number;
  newFootprint(): Footprint;
  onFailure(error: unknown): void;
};

/** Sandboxes created ahead of time: one for each of the latest restores, while cores are free to make them. */
export class Spares {
  /** The oldest first. */
  private readonly kept: Kept[] = [];
  private readonly orders: Order[] = [];
  private readonly removals = new Set<Promise<void>>();
  private limit: number;
  private restores = 0;
  private isCreating = false;

  constructor(private readonly options: SparesOptions) {
    this.limit = options.limit;
  }

  /** Runs a restore with a spare that fits, if there is one, and has another made afterwards. */
  async serve<Result>(recipe: Recipe, restore: (claim?: Claim) => Promise<Result>): Promise<Result> {
    const need = this.limit > 0 ? needOf(recipe) : undefined;
    this.restores++;
    try {
      if (!need) return await restore();
      const { shape, entries } = need;
      const spare = await this.take(shape);
      const result = await restore(spare && { spare, entries }).catch((error: unknown) => {
        // Its like may fail as well, and the next try must not depend on them.
        for (const kept of this.fitting(shape)) this.discard(kept);
        throw error;
      });
      if (this.orders.push({ shape, recipe }) > this.limit) this.orders.shift();
      return result;
    } finally {
      this.restores--;
      setTimeout(() => void this.refill(), refillDelayMs).unref();
    }
  }

  /** Removes them all, and makes no more. */
  async close(): Promise<void> {
    this.limit = 0;
    this.orders.length = 0;
    for (const kept of [...this.kept]) this.discard(kept);
    await Promise.all(this.removals);
  }

  private fitting(shape: unknown): Kept[] {
    return this.kept.filter((kept) => isDeepStrictEqual(kept.shape, shape));
  }

  /** One that is still being created is ready sooner than a new one would be. */
  private async take(shape: unknown): Promise<Spare | undefined> {
    for (let [kept] = this.fitting(shape); kept; [kept] = this.fitting(shape)) {
      this.forget(kept);
      const spare = await kept.spare;
      if (spare?.isUsable) return spare;
      this.discard(kept);
    }
    return undefined;
  }

  private async refill(): Promise<void> {
    // A restore keeps about two cores busy.
    while (!this.isCreating && 2 * this.restores < availableParallelism()) {
      const order = this.orders.shift();
      if (!order) return;
      const [oldest] = this.kept;
      if (oldest && this.kept.length >= this.limit) this.discard(oldest);
      this.isCreating = true;
      const spare = Promise.all(this.removals)
        .then(() => Spare.create(order.recipe, this.options.newFootprint()))
        .catch((error: unknown) => void this.options.onFailure(error));
      const kept: Kept = {
        shape: order.shape,
        spare,
        expiry: setTimeout(() => this.discard(kept), shelfLifeMs).unref(),
      };
      this.kept.push(kept);
      await spare;
      this.isCreating = false;
    }
  }

  private forget(kept: Kept): void {
    clearTimeout(kept.expiry);
    if (this.kept.includes(kept)) this.kept.splice(this.kept.indexOf(kept), 1);
  }

  private discard(kept: Kept): void {
    this.forget(kept);
    const removal = kept.spare
      .then((spare) => spare?.remove())
      .catch(this.options.onFailure)
      .finally(() => this.removals.delete(removal));
    this.removals.add(removal);
  }
}

/** Undefined if no spare can serve. What is wrong with a recipe, the restore itself will say. */
function needOf(recipe: Recipe): (Pick<Claim, 'entries'> & { shape: unknown }) | undefined {
  try {
    if (partsOf(recipe, 0).container.mounts.some(({ singular }) => singular)) return undefined;
    const entries = new Map<string, Buffer[]>();
    for (const source of exclusiveSourcesOf(partsOf(recipe, 0).container)) {
      const names = movableEntriesOf(source);
      if (!names) return undefined;
      entries.set(source, names);
    }
    return { shape: shapeOf(recipe), entries };
  } catch {
    return undefined;
  }
}
