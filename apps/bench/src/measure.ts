export async function timed<Result>(work: () => Promise<Result>): Promise<[milliseconds: number, Result]> {
  const startedAt = performance.now();
  const result = await work();
  return [performance.now() - startedAt, result];
}

export type Rounds = { rounds: number; warmUps?: number };

/**
 * Runs each side once a round, and gives what each measured. The first side of a round rotates, so that
 * neither the machine's drift nor what one side leaves behind falls on the same side each time.
 */
export async function interleave<Side extends string, Sample>(
  { rounds, warmUps = 0 }: Rounds,
  sides: Record<Side, () => Promise<Sample>>,
): Promise<Record<Side, Sample[]>> {
  const names = Object.keys(sides) as Side[];
  const samples = Object.fromEntries(names.map((name) => [name, [] as Sample[]])) as Record<Side, Sample[]>;
  for (let round = 0; round < warmUps + rounds; round++) {
    const first = round % names.length;
    for (const name of [...names.slice(first), ...names.slice(0, first)]) {
      const sample = await sides[name]();
      if (round >= warmUps) samples[name].push(sample);
    }
  }
  return samples;
}
