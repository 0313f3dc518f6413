import type { OutputStore } from './output-store.js';

/** An atespace's bytes in all, and how many of them lie up to some of its sequences. */
type Holding = { bytes: number; marks: { sequence: number; bytes: number }[] };

// As parts of the limit on all logs.
const crowded = 7 / 8;
const roomy = 3 / 4;
const betweenLooks = 1 / 64;
/** Bounds the memory of a search, and the number of trims that follow it. */
const betweenMarks = 1 / 256;

/** The most that each may keep for all to fit, if those that have less keep all of theirs. */
function levelFor(holdings: number[], room: number): number {
  let left = room;
  for (const [index, bytes] of holdings.toSorted((one, other) => one - other).entries()) {
    const share = left / (holdings.length - index);
    if (bytes > share) return share;
    left -= bytes;
  }
  return Number.POSITIVE_INFINITY;
}

/** Makes room at the cost of the atespaces that have most, before NATS would drop the oldest output of any. */
export class OutputShares {
  /** What may be appended before the next look. */
  private credit = 0;
  private isLooking = false;

  constructor(
    private readonly store: OutputStore,
    private readonly signal: AbortSignal,
  ) {}

  /** Mostly does nothing. The writer need not wait for it. */
  async noteAppend(weight: number): Promise<void> {
    this.credit -= weight;
    if (this.credit >= 0 || this.isLooking) return;
    this.isLooking = true;
    try {
      const { bytes, limitBytes } = await this.store.usage();
      this.credit = limitBytes * betweenLooks;
      if (bytes < limitBytes * crowded) return;
      // Very many small atespaces leave nothing to trim, and the search must not follow every look.
      if (!(await this.trimLargest(limitBytes))) this.credit = limitBytes * (crowded - roomy);
    } finally {
      this.isLooking = false;
    }
  }

  /** Says whether that has ended the crowding. */
  private async trimLargest(limitBytes: number): Promise<boolean> {
    const holdings = await this.weigh(limitBytes * betweenMarks);
    const sizes = [...holdings.values()].map(({ bytes }) => bytes);
    const level = levelFor(sizes, limitBytes * roomy);
    let left = 0;
    for (const [atespace, { bytes, marks }] of holdings) {
      const cut = marks.findLast((mark) => mark.bytes <= bytes - level);
      if (cut) await this.store.trim(atespace, cut.sequence);
      left += bytes - (cut?.bytes ?? 0);
    }
    return left < limitBytes * crowded;
  }

  private async weigh(markBytes: number): Promise<Map<string, Holding>> {
    const holdings = new Map<string, Holding>();
    for await (const { atespace, sequence, bytes } of this.store.sizes(this.signal)) {
      const holding = holdings.get(atespace) ?? { bytes: 0, marks: [] };
      holdings.set(atespace, holding);
      holding.bytes += bytes;
      if (holding.bytes - (holding.marks.at(-1)?.bytes ?? 0) >= markBytes)
        holding.marks.push({ sequence, bytes: holding.bytes });
    }
    return holdings;
  }
}
