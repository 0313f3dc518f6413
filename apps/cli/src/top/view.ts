import { ActorState, type LabeledActor, type Worker } from '#sdk';
import { nameOf } from '../kinds/kind.js';
import { load, stateOf } from '../kinds/worker.js';
import { aligned, counted, formatCount, type Line, type Size, spread, styled } from '../live/lines.js';
import { lookOf } from '../live/states.js';
import { ageOf } from '../output/units.js';
import type { Reading, Scope } from './reading.js';

const barWidth = 16;
const stateOrder = [
  'CRASHED',
  'RUNNING',
  'RESUMING',
  'SUSPENDING',
  'PAUSING',
  'REVERTING',
  'DELETING',
  'PAUSED',
  'SUSPENDED',
];

const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);
const usedSlots = ({ status }: Worker): number => status?.allocated?.actors ?? 0;
const allSlots = ({ status }: Worker): number => status?.capacity?.actors ?? 0;
const headings = (...names: string[]): Line[] => names.map((name) => [styled('bold', name)]);

function bar(used: number, all: number): Line {
  const filled = Math.min(barWidth, Math.ceil((barWidth * used) / Math.max(all, 1)));
  return [
    styled(used < all ? 'green' : 'yellow', '█'.repeat(filled)),
    styled('dim', '░'.repeat(barWidth - filled)),
  ];
}

function workerRow(worker: Worker): Line[] {
  const state = stateOf(worker) ?? '-';
  return [
    [nameOf(worker.metadata)],
    [styled(state === 'ACTIVE' ? 'green' : 'yellow', state)],
    [...bar(usedSlots(worker), allSlots(worker)), ` ${load.ACTORS(worker)}`],
    [load.CPU(worker)],
    [load.MEMORY(worker)],
  ];
}

function actorRow({ metadata, status, actorTemplate }: LabeledActor, now: Date): Line[] {
  const state = ActorState[status?.state ?? 0] ?? 'UNKNOWN';
  const changed = metadata?.updateTime ?? metadata?.createTime;
  return [
    [nameOf(metadata)],
    [styled(lookOf(state).style, state)],
    [ageOf(changed, now.getTime()) ?? '-'],
    [status?.workerAssignment?.worker?.name ?? '-'],
    [nameOf(actorTemplate), styled('red', status?.crash ? `   ${status.crash.message}` : '')],
  ];
}

/** At most `room` lines, the last of which says how many rows are left out. */
function table(names: string[], rows: Line[][], total: number, room: number): Line[] {
  const fits = total <= rows.length && rows.length < room;
  const shown = fits ? rows : rows.slice(0, Math.max(0, room - 2));
  const rest = fits ? [] : [[styled('dim', `and ${formatCount(total - shown.length)} more`)]];
  return [...aligned([headings(...names), ...shown]), ...rest];
}

function workerLines(workers: Worker[] | undefined, room: number): Line[] {
  if (!workers) return [[styled('dim', 'You may not list the workers.')]];
  if (workers.length === 0) return [[styled('dim', 'There are no workers.')]];
  return table(
    ['WORKER', 'STATE', 'SLOTS', 'CPU BOOKED', 'MEMORY BOOKED'],
    workers.map(workerRow),
    workers.length,
    room,
  );
}

function countsLine({ counts }: Reading, total: number): Line {
  const parts = stateOrder.flatMap((state): Line => {
    const { mark, style } = lookOf(state);
    const count = counts[state];
    return count ? ['   ', styled(style, mark), ` ${formatCount(count)} ${state.toLowerCase()}`] : [];
  });
  return [styled('bold', counted(total, 'actor')), ...parts];
}

/** `trouble` is why the reading is not a newer one. */
export function topView(reading: Reading, scope: Scope, { columns, rows }: Size, trouble?: string): Line[] {
  const { workers, actors, counts, time } = reading;
  const total = sum(Object.values(counts));
  const what = [scope.atespace ?? 'all atespaces', scope.selector].filter(Boolean).join(', ');
  const slots = workers
    ? `${formatCount(sum(workers.map(usedSlots)))} of ${counted(sum(workers.map(allSlots)), 'slot')} in use   `
    : '';
  const head: Line[] = [
    spread(
      [styled('bold', 'torpor top'), `   ${what}`],
      [slots, styled('dim', time.toTimeString().slice(0, 8))],
      columns,
    ),
    countsLine(reading, total),
    trouble ? [styled('red', `Not current: ${trouble}`)] : [],
    ...workerLines(workers, Math.max(3, Math.floor(rows / 3))),
    [],
  ];
  if (total === 0) return [...head, [styled('dim', 'There are no actors here. "torpor demo" makes some.')]];
  const actorRows = actors.map((actor) => actorRow(actor, time));
  return [
    ...head,
    ...table(['ACTOR', 'STATE', 'CHANGED', 'WORKER', 'TEMPLATE'], actorRows, total, rows - head.length),
  ];
}
