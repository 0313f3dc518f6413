import { FairQueue, type Holder } from '#fairness';

/** Waiters in one line for each atespace. The lines take turns, and each is first come, first served. */
export class Lines<Waiter extends Holder> {
  /** In the order of their next turns. */
  private readonly lines = new Map<string, Map<Waiter, () => void>>();
  private readonly places: FairQueue;

  constructor(limit: number) {
    this.places = new FairQueue(limit);
  }

  get atespaces(): string[] {
    return [...this.lines.keys()];
  }

  /** False if there is no place for it. It may lose its place later, to an atespace that has fewer. */
  join(waiter: Waiter, onDisplaced: () => void): boolean {
    const leave = this.places.enter(waiter, () => {
      this.remove(waiter);
      onDisplaced();
    });
    if (!leave) return false;
    const line = this.lines.get(waiter.atespace) ?? new Map<Waiter, () => void>();
    this.lines.set(waiter.atespace, line.set(waiter, leave));
    return true;
  }

  has(waiter: Waiter): boolean {
    return this.lines.get(waiter.atespace)?.has(waiter) ?? false;
  }

  remove(waiter: Waiter): void {
    const line = this.lines.get(waiter.atespace);
    line?.get(waiter)?.();
    line?.delete(waiter);
    if (line?.size === 0) this.lines.delete(waiter.atespace);
  }

  /** Removes it, and sends its line to the back. */
  served(waiter: Waiter): void {
    this.remove(waiter);
    const line = this.lines.get(waiter.atespace);
    if (line && this.lines.delete(waiter.atespace)) this.lines.set(waiter.atespace, line);
  }

  /** The first of each line, then the second of each, and so on. */
  inTurn(): Waiter[] {
    return [...this.lines.values()]
      .flatMap((line) => [...line.keys()].map((waiter, round) => ({ waiter, round })))
      .sort((a, b) => a.round - b.round)
      .map(({ waiter }) => waiter);
  }
}
