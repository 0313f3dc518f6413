import { bareProgram } from '../bare/bare-program.js';
import type { Row } from '../results/row.js';
import { Site } from '../site.js';
import { neighbourRow } from '../storage/neighbour-row.js';
import { type Subject, suspendRows } from '../storage/suspend-rows.js';
import type { Bench, Case } from './case.js';

const counted = (count: number): string => count.toLocaleString('en-US');

async function run(bench: Bench, subjects: Subject[], more?: (site: Site) => Promise<Row>): Promise<Row[]> {
  const [site, program] = await Promise.all([
    Site.start(bench, { args: ['--workers', '1'] }),
    bareProgram(bench),
  ]);
  await site.deploy('actor');
  const rows: Row[] = [];
  for (const subject of subjects) {
    bench.say(subject.title);
    rows.push(...(await suspendRows(bench, site, program, subject)));
  }
  return more ? [...rows, await more(site)] : rows;
}

const buffers = (size: number, rounds: number): Subject => ({
  kind: 'buffers',
  size,
  rounds,
  title: `${size} MiB of buffers, 1 MiB changed`,
  targets: { time: { atMost: 3 }, bytes: { atMost: 0.03 } },
});

const heap = (size: number, rounds: number): Subject => ({
  kind: 'heap',
  size,
  rounds,
  title: `a heap of ${counted(size * 1000)} records, 1,000 changed`,
});

const files = (size: number, rounds: number): Subject => ({
  kind: 'workspace',
  size,
  rounds,
  title: `a workspace of ${counted(size)} files, one edited`,
});

export const suspend: Case = {
  name: 'suspend',
  about: 'The time and bytes of a suspend after a small change, and how it slows other actors',
  runs: 'always',
  run: (bench) =>
    run(
      bench,
      bench.quick
        ? [buffers(512, 2), heap(100, 1), files(2000, 1)]
        : [{ ...buffers(512, 5), idleRounds: 3 }, heap(400, 5)],
      (site) => neighbourRow(site, bench.quick ? 128 : 512),
    ),
};

export const workspace: Case = {
  name: 'workspace',
  about: 'The same for a durable directory of 100,000 files',
  runs: 'unless quick',
  run: (bench) => run(bench, [bench.quick ? files(10_000, 2) : files(100_000, 3)]),
};
