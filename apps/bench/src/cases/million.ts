import { join } from 'node:path';
import { operations, operationTitles, timersFor } from '../control-plane/operations.js';
import { onceCaughtUp, Plane } from '../control-plane/plane.js';
import { seededName, stopAndSeed, untilProjected } from '../control-plane/seed-actors.js';
import { diskBytesOf, memoryMiBOf, parts } from '../control-plane/usage.js';
import { interleave, timed } from '../measure.js';
import { type Row, spreadOf } from '../results/row.js';
import { figure } from '../results/table.js';
import { atespace } from '../site.js';
import type { Bench, Case } from './case.js';

/** The log, and Postgres's tables without its write-ahead log, which does not grow with them. */
const stores = { NATS: 'nats/jetstream', Postgres: 'postgres/cluster/base' };

async function* latencies(plane: Plane, count: number): AsyncGenerator<Row> {
  const timers = await timersFor(plane, count);
  for (const operation of operations) {
    const { samples } = await interleave({ rounds: 100, warmUps: 10 }, { samples: timers[operation] });
    yield { title: operationTitles[operation], unit: 'ms', samples };
  }
}

const seconds = (title: string, milliseconds: number): Row => ({
  title,
  unit: 's',
  samples: [milliseconds / 1000],
});

async function restart(stopped: Plane): Promise<void> {
  const plane = await stopped.startAgain();
  await plane.get(seededName(0));
  await onceCaughtUp(() => plane.site.api.control.listActors({ atespace, pageSize: 1 }));
}

async function* figures(bench: Bench, count: number): AsyncGenerator<Row> {
  const empty = await Plane.start(bench);
  const disks = Object.entries(stores).map(([name, path]) => {
    const directory = join(empty.site.torpor.data, path);
    return { name, directory, before: diskBytesOf(directory) };
  });
  await stopAndSeed(bench, empty, count);
  bench.say('seeded');
  const [replayMs, plane] = await timed(async () => {
    const started = await empty.startAgain();
    await untilProjected(started, count);
    return started;
  });
  yield seconds('`torpor up` and replay of every actor into Postgres and Redis', replayMs);
  for (const { name, directory, before } of disks)
    yield {
      title: `Disk per actor in ${name}`,
      unit: 'B',
      samples: [(diskBytesOf(directory) - before) / count],
    };
  yield* latencies(plane, count);
  for (const part of ['api-gateway', 'nats', 'postgres', 'redis'] as const)
    yield { title: `Memory of ${parts[part]}`, unit: 'MiB', samples: [memoryMiBOf(plane.site.torpor, part)] };
  await plane.stop();
  yield seconds('`torpor up` again, to the first get and list', (await timed(() => restart(plane)))[0]);
}

export const million: Case = {
  name: 'million',
  about: 'One installation with 1,000,000 sleeping actors, or 20,000 with --quick',
  runs: 'only by name',
  async run(bench) {
    const count = bench.quick ? 20_000 : 1_000_000;
    const rows: Row[] = [];
    for await (const row of figures(bench, count)) {
      // As they come, since the run is long.
      bench.say(`${row.title}: ${figure(spreadOf(row.samples).p50)} ${row.unit}`);
      rows.push({ ...row, title: `${row.title}, at ${figure(count)} actors seeded straight into the log` });
    }
    return rows;
  },
};
