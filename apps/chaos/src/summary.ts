import { amidFaults, stormMinutes, type Verdict } from './checker/check-run.js';
import { commitsOf, groupBy } from './checker/commits.js';
import { settlingMs } from './checker/transitions.js';
import { promises } from './checker/violation.js';
import { type Run, recordsOf } from './history/records.js';

type Row = (string | number)[];

const shownPerPromise = 10;

function table(rows: Row[]): string {
  const width = (column: number): number => Math.max(...rows.map((row) => String(row[column]).length));
  const cell = (value: Row[number], column: number): string =>
    column === 0 ? String(value).padEnd(width(0)) : String(value).padStart(width(column));
  return rows.map((row) => row.map(cell).join('   ')).join('\n');
}

/** Such as "12 ActorResumed, 3 ActorPaused". */
const tally = (names: string[]): string =>
  [...groupBy(names, (name) => name)]
    .sort(([, a], [, b]) => b.length - a.length)
    .map(([name, { length }]) => `${length} ${name}`)
    .join(', ') || 'none';

const sortedGroups = <Item>(items: Item[], keyOf: (item: Item) => string): [string, Item[]][] =>
  [...groupBy(items, keyOf)].sort(([a], [b]) => a.localeCompare(b));

function faultTable(run: Run): string {
  const faults = recordsOf(run, 'fault');
  const row = ([kind, some]: [string, typeof faults]): Row => [
    kind,
    some.length,
    `${(Math.max(0, ...some.map(({ start, end }) => end - start)) / 1000).toFixed(1)} s`,
  ];
  return table([
    ['FAULT', 'COUNT', 'LONGEST'],
    ...sortedGroups(faults, ({ kind }) => kind).map(row),
    row(['all', faults]),
  ]);
}

function operationTable(run: Run): string {
  const operations = amidFaults(run);
  const row = ([verb, some]: [string, typeof operations]): Row => [
    verb,
    ...['ok', 'refused', 'unknown'].map((wanted) => some.filter(({ outcome }) => outcome === wanted).length),
  ];
  const rows = sortedGroups(operations, ({ verb }) => verb).map(row);
  return table([['OPERATION', 'OK', 'REFUSED', 'UNKNOWN'], ...rows, row(['all', operations])]);
}

function facts(run: Run): string {
  const events = commitsOf(run.log, 'actor').flatMap((commit) => commit.events);
  const outcomes = ['Resumed', 'Suspended', 'Paused', 'Checkpointed', 'Reverted'].map(
    (name) => `Actor${name}`,
  );
  const seconds = (milliseconds: number): string => `${(milliseconds / 1000).toFixed(1)} s`;
  const rests = recordsOf(run, 'rest');
  return [
    `Not ok: ${tally(amidFaults(run).flatMap(({ reason }) => reason ?? []))}`,
    `Events: ${tally(events.map(({ type }) => type).filter((type) => outcomes.includes(type)))}`,
    `Crashes: ${tally(events.flatMap(({ data }) => data.crash?.reason ?? []))}`,
    `Members that ended by themselves: ${tally(recordsOf(run, 'casualty').map(({ member }) => member))}`,
    `After each storm, transitional states ended in: ${rests.map((rest) => seconds(settlingMs(run.log, rest))).join(', ') || '-'}`,
    `and all was in order in: ${rests.map(({ start, end }) => seconds(end - start)).join(', ') || '-'}`,
  ].join('\n');
}

function verdicts({ violations, doubts }: Verdict): string {
  const lines = Object.entries(promises).flatMap(([number, title]) => {
    const own = violations.filter(({ promise }) => promise === Number(number));
    const verdict = own.length > 0 ? `BROKEN (${own.length})` : doubts.length > 0 ? 'not proved' : 'kept';
    return [
      `${number}. ${title}: ${verdict}`,
      ...own.slice(0, shownPerPromise).map(({ message }) => `     ${message}`),
    ];
  });
  return [...lines, ...doubts].join('\n');
}

export function summarize(run: Run, verdict: Verdict): string {
  const title = `Seed ${recordsOf(run, 'run')[0]?.seed}, ${stormMinutes(run).toFixed(1)} minutes of faults, ${run.log.length} messages in the log`;
  return `${[title, faultTable(run), operationTable(run), facts(run), verdicts(verdict)].join('\n\n')}\n`;
}
