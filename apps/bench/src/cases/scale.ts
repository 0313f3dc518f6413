import { randomUUID } from 'node:crypto';
import { SchedulerService } from '#protocol';
import { operations, operationTitles, timersFor } from '../control-plane/operations.js';
import { expectThat, Plane } from '../control-plane/plane.js';
import { type Search, searchTimersFor, searchTitles } from '../control-plane/searches.js';
import { stopAndSeed, untilProjected } from '../control-plane/seed-actors.js';
import { memoryMiBOf } from '../control-plane/usage.js';
import { interleave, timed } from '../measure.js';
import type { Row, Target } from '../results/row.js';
import { figure } from '../results/table.js';
import { ref } from '../site.js';
import type { Bench, Case } from './case.js';

type Samples = Record<'small' | 'large', number[]>;

const flat: Target = { atMost: 1.25 };

const sizesOf = ({ quick }: Bench): [few: number, many: number] =>
  quick ? [1000, 10_000] : [10_000, 100_000];

async function planeWith(bench: Bench, count: number): Promise<Plane> {
  const empty = await Plane.start(bench);
  await stopAndSeed(bench, empty, count);
  bench.say(`seeded ${figure(count)} actors`);
  const plane = await empty.startAgain();
  await untilProjected(plane, count);
  bench.say(`projected ${figure(count)} actors`);
  return plane;
}

function rowOf(bench: Bench, title: string, unit: string, samples: Samples, target?: Target): Row {
  const [few, many] = sizesOf(bench);
  return {
    title: `${title}, at ${figure(many)} actors seeded straight into the log`,
    unit,
    samples: samples.large,
    baseline: { title: `at ${figure(few)}`, samples: samples.small, target },
  };
}

async function searchRows(bench: Bench, small: Plane, large: Plane): Promise<Row[]> {
  const [few, many] = sizesOf(bench);
  const timers = { small: searchTimersFor(small, few), large: searchTimersFor(large, many) };
  const rows: Row[] = [];
  for (const search of Object.keys(searchTitles) as Search[]) {
    const sides = { small: timers.small[search], large: timers.large[search] };
    rows.push(rowOf(bench, searchTitles[search], 'ms', await interleave({ rounds: 40, warmUps: 5 }, sides)));
  }
  return rows;
}

async function actorRows(bench: Bench, small: Plane, large: Plane): Promise<Row[]> {
  const [few, many] = sizesOf(bench);
  const timers = { small: await timersFor(small, few), large: await timersFor(large, many) };
  const rows: Row[] = [];
  const memory = { small: [] as number[], large: [] as number[] };
  for (const operation of operations) {
    const sides = { small: timers.small[operation], large: timers.large[operation] };
    const samples = await interleave({ rounds: bench.quick ? 40 : 150, warmUps: 10 }, sides);
    rows.push(rowOf(bench, operationTitles[operation], 'ms', samples, flat));
    memory.small.push(memoryMiBOf(small.site.torpor, 'api-gateway'));
    memory.large.push(memoryMiBOf(large.site.torpor, 'api-gateway'));
  }
  return [...rows, rowOf(bench, 'Memory of the Node services', 'MiB', memory, flat)];
}

/** Asks the scheduler as a wake does. Each claim is for a new actor, which prefers no worker. */
async function placementsAmong(plane: Plane, workers: number): Promise<() => Promise<number>> {
  await plane.standIns.growTo(workers);
  const requirements = { sandboxClass: 'gvisor', cpuProfile: plane.origin.goldenTag.snapshot?.cpuProfile };
  return async () => {
    const request = { actor: { ...ref('placed'), uid: randomUUID() }, epoch: 1, requirements };
    const [milliseconds, { placement }] = await timed(() =>
      plane.bus.call(SchedulerService.method.place, request),
    );
    const worker = placement?.assignment?.worker?.name;
    expectThat(plane.standIns.names.includes(worker ?? ''), `the placement is on ${worker}`);
    return milliseconds;
  };
}

async function placementRow({ quick }: Bench, small: Plane, large: Plane): Promise<Row> {
  const sides = { small: await placementsAmong(small, 10), large: await placementsAmong(large, 1000) };
  const samples = await interleave({ rounds: quick ? 300 : 1000, warmUps: 50 }, sides);
  return {
    title: 'Placement among 1,000 stand-in workers that send heartbeats',
    unit: 'ms',
    samples: samples.large,
    baseline: { title: 'among 10', samples: samples.small, target: { atMost: 2 } },
  };
}

export const scale: Case = {
  name: 'scale',
  about: 'An installation with many actors and workers against one with few',
  runs: 'unless quick',
  async run(bench) {
    const [few, many] = sizesOf(bench);
    const [small, large] = await Promise.all([planeWith(bench, few), planeWith(bench, many)]);
    // First, since the others create actors.
    const searches = await searchRows(bench, small, large);
    return [...(await actorRows(bench, small, large)), ...searches, await placementRow(bench, small, large)];
  },
};
