import { aligned, counted, formatCount, type Line, type Size, spread, styled } from '../live/lines.js';
import { lookOf } from '../live/states.js';
import type { Member, Swarm } from './swarm.js';

const sparks = '▁▂▃▄▅▆▇█';
const sparkWidth = 24;
const legend = { RESUMING: 'waking', RUNNING: 'awake', SUSPENDING: 'being saved', SUSPENDED: 'asleep' };

function percentile(times: number[], share: number): string {
  const time = times.toSorted((a, b) => a - b)[Math.ceil(times.length * share) - 1];
  return time === undefined ? '-' : `${formatCount(Math.round(time))} ms`;
}

function sparkline(times: number[]): string {
  const latest = times.slice(-sparkWidth);
  const longest = Math.max(...latest, 1);
  return latest.map((time) => sparks[Math.round((time / longest) * (sparks.length - 1))]).join('');
}

function inRows<Item>(items: Item[], perRow: number): Item[][] {
  const length = Math.max(1, Math.floor(perRow));
  return Array.from({ length: Math.ceil(items.length / length) }, (_, row) =>
    items.slice(row * length, (row + 1) * length),
  );
}

const clipped = (lines: Line[], room: number): Line[] =>
  lines.length <= room
    ? lines
    : [...lines.slice(0, room - 1), [styled('dim', '… (a larger window shows more)')]];

function slotLines({ slots, members }: Swarm, columns: number): Line[] {
  const nameWidth = Math.max(0, ...[...slots.keys()].map(({ length }) => length)) + 2;
  const labelWidth = members[0]?.label.length ?? 1;
  const cell = (member?: Member): Line => {
    const { mark, style } = lookOf(member?.state ?? 'SUSPENDED');
    return [
      styled('dim', '['),
      member ? styled(style, mark + member.label) : ' '.repeat(labelWidth + 1),
      styled('dim', ']'),
      ' ',
    ];
  };
  return [...slots].flatMap(([worker, places]) =>
    inRows(places, (columns - nameWidth) / (labelWidth + 4)).map((row, index) => [
      (index === 0 ? worker : '').padEnd(nameWidth),
      ...row.flatMap(cell),
    ]),
  );
}

const memberLines = ({ members }: Swarm, columns: number): Line[] =>
  inRows(members, Math.min(columns, 120) / 2).map((row) =>
    row.map(({ state }) => styled(lookOf(state).style, `${lookOf(state).mark} `)),
  );

function legendLine({ members }: Swarm): Line {
  return Object.entries(legend).flatMap(([state, words]) => {
    const count = members.filter((member) => member.state === state).length;
    return [styled(lookOf(state).style, lookOf(state).mark), ` ${count} ${words}   `];
  });
}

function verdict({ totals: { answers, wrong, failed } }: Swarm): Line {
  const counts =
    wrong > 0
      ? styled('red', counted(wrong, 'wrong count'))
      : styled('green', answers > 0 ? 'every count right' : 'none yet');
  return failed > 0 ? [counts, ', ', styled('red', `${counted(failed, 'request')} failed`)] : [counts];
}

const headline = (swarm: Swarm): string =>
  `${counted(swarm.members.length, 'actor')} on ${counted(swarm.slotCount, 'slot')}`;

function figures(swarm: Swarm, chart: Line = []): Line[] {
  const { totals, wakeMs, awakeMs } = swarm;
  const times = (ms: number[]): string => `median ${percentile(ms, 0.5)}, p95 ${percentile(ms, 0.95)}`;
  return aligned([
    [['Answers'], [formatCount(totals.answers)], verdict(swarm)],
    [['  from asleep'], [formatCount(totals.wakes)], [times(wakeMs), ...chart]],
    [['  from awake'], [formatCount(totals.answers - totals.wakes)], [times(awakeMs)]],
  ]);
}

export function demoView(swarm: Swarm, secondsLeft: number, { columns, rows }: Size): Line[] {
  const room = Math.max(2, Math.floor((rows - 10) / 2));
  const lines: Line[] = [
    spread(
      [styled('bold', 'torpor demo'), `   ${headline(swarm)}`],
      [styled('dim', `${secondsLeft} s left, or q to stop`)],
      columns,
    ),
    [],
    ...clipped(slotLines(swarm, columns), room),
    [],
    ...clipped(memberLines(swarm, columns), room),
    legendLine(swarm),
    [],
    ...figures(swarm, ['  ', styled('yellow', sparkline(swarm.wakeMs))]),
    [],
  ];
  const latest = swarm.happenings.toReversed().slice(0, Math.max(0, rows - lines.length));
  return [
    ...lines,
    ...latest.map(({ name, text, isBad }) => [
      styled('cyan', name),
      ' ',
      styled(isBad ? 'red' : 'dim', text),
    ]),
  ].slice(0, rows);
}

/** For output that is no terminal. */
export function progressLine(swarm: Swarm, seconds: number): Line {
  const { members, totals, wakeMs } = swarm;
  const asleep = members.filter(({ state }) => state === 'SUSPENDED').length;
  const traffic = `${counted(totals.answers, 'answer')}, ${counted(totals.wakes, 'wake')} (median ${percentile(wakeMs, 0.5)})`;
  return [`${seconds} s: ${asleep} of ${members.length} asleep; ${traffic}; `, ...verdict(swarm)];
}

export const summary = (swarm: Swarm, seconds: number): Line[] => [
  [`${headline(swarm)}, for ${seconds} s`],
  ...figures(swarm),
];
