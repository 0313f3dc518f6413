import { atOnce, repeatFor } from '../control-plane/at-once.js';
import { bareCycle } from '../control-plane/bare-cycles.js';
import { expectThat, firstStandIn, Plane, realWorker } from '../control-plane/plane.js';
import { seedWakes } from '../control-plane/seed-wakes.js';
import { cpuMsOf, type Part, parts, sum } from '../control-plane/usage.js';
import { interleave, timed } from '../measure.js';
import type { Row } from '../results/row.js';
import { figure } from '../results/table.js';
import type { Bench, Case } from './case.js';

type Round = { perSecond: number; cpuMs: Record<Part, number> };

const lanes = 32;
const allParts = Object.keys(parts) as Part[];
/** Two for the resume and three for the suspend. */
const commitsPerCycle = 5;

/** The clock runs until the work that the cycles left for later is done, so none of it falls on the next round. */
async function measure(plane: Plane, run: () => Promise<number>): Promise<Round> {
  const cpuSoFar = (): number[] => allParts.map((part) => cpuMsOf(plane.site.torpor, part));
  const before = cpuSoFar();
  const [milliseconds, count] = await timed(run);
  const used = cpuSoFar().map((total, index) => [allParts[index], (total - (before[index] ?? 0)) / count]);
  return { perSecond: (count / milliseconds) * 1000, cpuMs: Object.fromEntries(used) };
}

async function sideOn(plane: Plane, worker: string, roundMs: number): Promise<() => Promise<Round>> {
  const nameOf = (lane: number): string => `on-${worker}-${lane}`;
  await atOnce(lanes, (lane) => plane.create(nameOf(lane), worker));
  return () =>
    measure(plane, async () => {
      const count = await repeatFor(roundMs, lanes, (lane) => plane.cycle(nameOf(lane)));
      await plane.settle();
      return count;
    });
}

async function throughputRows(bench: Bench, plane: Plane): Promise<Row[]> {
  const roundMs = bench.quick ? 2500 : 4000;
  const bare = await bareCycle(bench, plane.site.torpor.connection().nats);
  const standIn = await sideOn(plane, firstStandIn, roundMs);
  // So that the compiler has done its work.
  await repeatFor(bench.quick ? 8000 : 30_000, 1, async () => void (await standIn()));
  const rounds = await interleave(
    { rounds: bench.quick ? 2 : 5, warmUps: 1 },
    {
      standIn,
      nullDriver: await sideOn(plane, realWorker, roundMs),
      bare: () => measure(plane, () => repeatFor(roundMs / 2, lanes, bare)),
    },
  );
  const baseline = {
    title: '4 bare appends and 6 requests',
    samples: rounds.bare.map(({ perSecond }) => perSecond),
    target: { atLeast: 0.4 },
  };
  const sides = [
    ['real worker with a driver that does nothing', rounds.nullDriver],
    ['stand-in worker that stores nothing', rounds.standIn],
  ] as const;
  return sides.flatMap(([where, samples]) => {
    const shares = allParts.map(
      (part) => `${parts[part]} ${figure(sum(samples.map(({ cpuMs }) => cpuMs[part])) / samples.length)}`,
    );
    bench.say(`CPU ms per cycle, ${where}: ${shares.join(', ')}`);
    return [
      {
        title: `Resume-and-suspend cycles through gRPC, ${lanes} at once, ${where}`,
        unit: '1/s',
        samples: samples.map(({ perSecond }) => perSecond),
        baseline,
      },
      {
        title: 'Same: CPU per cycle of the services, NATS, Postgres, Redis and the worker',
        unit: 'ms',
        samples: samples.map(({ cpuMs }) => sum(Object.values(cpuMs))),
      },
    ];
  });
}

async function historyRows({ quick }: Bench, plane: Plane): Promise<Row[]> {
  const [wakes, realWakes] = quick ? [2000, 100] : [10_000, 500];
  for (const name of ['old', 'new']) await plane.create(name, firstStandIn);
  const cycles: number[] = [];
  while (cycles.length < realWakes) cycles.push((await timed(() => plane.cycle('old')))[0]);
  await seedWakes(plane, 'old', wakes - realWakes);
  const load = (name: string, commits: number) => async (): Promise<number> => {
    const [milliseconds, version] = await timed(() => plane.get(name));
    expectThat(version === BigInt(1 + commits), `${name} has the version ${version}`);
    return milliseconds;
  };
  const loads = await interleave(
    { rounds: 500, warmUps: 100 },
    { old: load('old', realWakes * commitsPerCycle + wakes - realWakes), new: load('new', 0) },
  );
  return [
    { title: 'One resume-and-suspend cycle alone, stand-in worker', unit: 'ms', samples: cycles },
    {
      title: `Get of an actor with ${figure(wakes)} past wakes, ${figure(wakes - realWakes)} of them seeded as one commit each`,
      unit: 'ms',
      samples: loads.old,
      baseline: { title: 'a new one', samples: loads.new, target: { atMost: 1.2 } },
    },
  ];
}

export const cycles: Case = {
  name: 'cycles',
  about: 'Resume-and-suspend cycles without a sandbox, and loading an actor that has been through many',
  runs: 'always',
  async run(bench) {
    const plane = await Plane.start(bench);
    return [...(await throughputRows(bench, plane)), ...(await historyRows(bench, plane))];
  },
};
