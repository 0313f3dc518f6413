import { createHash } from 'node:crypto';
import { present } from '#domain';

/** The same numbers for the same seed and name. Each user has its own, so that timing cannot change who gets which. */
export class Random {
  private drawn = 0;

  constructor(
    private readonly seed: number,
    private readonly name: string,
  ) {}

  /** From 0 up to, but without, 1. */
  next(): number {
    return (
      createHash('sha256')
        .update(`${this.seed} ${this.name} ${this.drawn++}`)
        .digest()
        .readUInt32BE() /
      2 ** 32
    );
  }

  between(lowest: number, highest: number): number {
    return lowest + Math.floor(this.next() * (highest - lowest + 1));
  }

  chance(probability: number): boolean {
    return this.next() < probability;
  }

  pick<Item>(items: readonly Item[]): Item {
    return present(items[this.between(0, items.length - 1)]);
  }

  /** Each key as often as its whole number says, in random order. */
  deck<Key extends string>(counts: Record<Key, number>): Key[] {
    return (Object.entries(counts) as [Key, number][])
      .flatMap(([key, count]) => Array.from({ length: count }, () => ({ key, place: this.next() })))
      .sort((a, b) => a.place - b.place)
      .map(({ key }) => key);
  }

  /** Deals deck after deck, so that even a short run meets the rare keys. */
  *deal<Key extends string>(counts: Record<Key, number>): Generator<Key, never> {
    for (;;) yield* this.deck(counts);
  }
}
