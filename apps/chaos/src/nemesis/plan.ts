import type { Random } from '../random.js';
import { type FaultKind, faults } from './faults.js';

export type PlannedFault = {
  kind: FaultKind;
  choice: number;
  lastsMs: number;
  /** Until the next fault begins, whether or not this one has been healed. */
  gapMs: number;
};

const meanGapMs = 3500;

/** An endless series of faults. A quarter of them outlast a worker's lease. */
export function* planFaults(random: Random, leaseMs: number): Generator<PlannedFault, never> {
  const counts = Object.fromEntries(Object.entries(faults).map(([kind, { count }]) => [kind, count]));
  const kinds = random.deal(counts as Record<FaultKind, number>);
  const lengths = random.deal({ short: 3, long: 1 });
  for (;;) {
    yield {
      kind: kinds.next().value,
      choice: random.next(),
      lastsMs:
        lengths.next().value === 'long'
          ? random.between(leaseMs + 1000, 2 * leaseMs)
          : random.between(100, leaseMs / 2),
      gapMs: random.between(0, 2 * meanGapMs),
    };
  }
}
