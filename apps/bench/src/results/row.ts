/** Ratios of Torpor's figure to the baseline's. */
export type Target = { atMost: number; p95AtMost?: number } | { atLeast: number };

/** One line of the report, as measured. */
export type Row = {
  title: string;
  unit: string;
  samples: number[];
  baseline?: { title: string; samples: number[]; target?: Target };
};

export type Spread = { count: number; p50: number; p95: number; p99: number };

export type Comparison = Spread & {
  title: string;
  ratio: number;
  p95Ratio: number;
  target?: Target;
  met?: boolean;
};

export type Result = Spread & { case: string; title: string; unit: string; baseline?: Comparison };

/** By nearest rank, so each is a value that was measured. With few samples the high ones are the maximum. */
export function spreadOf(samples: number[]): Spread {
  const sorted = samples.toSorted((left, right) => left - right);
  const percentile = (share: number): number => {
    const value = sorted[Math.ceil(share * sorted.length) - 1];
    if (value === undefined || !Number.isFinite(value)) throw new Error('A row has no finite sample.');
    return value;
  };
  return { count: sorted.length, p50: percentile(0.5), p95: percentile(0.95), p99: percentile(0.99) };
}

function compare(own: Spread, { title, samples, target }: NonNullable<Row['baseline']>): Comparison {
  const spread = spreadOf(samples);
  const [ratio, p95Ratio] = [own.p50 / spread.p50, own.p95 / spread.p95];
  const met =
    target &&
    ('atLeast' in target
      ? ratio >= target.atLeast
      : ratio <= target.atMost && p95Ratio <= (target.p95AtMost ?? Number.POSITIVE_INFINITY));
  return { title, ...spread, ratio, p95Ratio, target, met };
}

export function resultOf(caseName: string, { title, unit, samples, baseline }: Row): Result {
  const own = spreadOf(samples);
  return { case: caseName, title, unit, ...own, baseline: baseline && compare(own, baseline) };
}
