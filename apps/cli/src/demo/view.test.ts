import { formatLine, plainText, widthOf } from '../live/lines.js';
import { Swarm } from './swarm.js';
import { demoView, progressLine } from './view.js';

const count = (value: number) => ({ memory: value, file: value });
const swarmOf = (size: number, slots: Record<string, number>) =>
  new Swarm(size, new Map(Object.entries(slots)));

it('shows who holds each slot, and keeps an actor in its place', () => {
  const swarm = swarmOf(10, { w1: 2, w2: 1 });
  swarm.moved('counter-01', 'RUNNING', 'w1');
  swarm.moved('counter-02', 'RUNNING', 'w1');
  swarm.moved('counter-01', 'SUSPENDED');
  swarm.moved('counter-02', 'SUSPENDING', 'w1');
  swarm.moved('counter-10', 'RESUMING', 'w2');
  swarm.answered(swarm.members[1], count(1), 200, true);
  swarm.answered(swarm.members[1], count(2), 4, false);
  swarm.answered(swarm.members[1], count(3), 100, true);
  expect(plainText(demoView(swarm, 42, { columns: 70, rows: 24 })).split('\n')).toEqual([
    'torpor demo   10 actors on 3 slots             42 s left, or q to stop',
    '',
    'w1  [   ] [▼02]',
    'w2  [▲10]',
    '',
    '· ▼ · · · · · · · ▲',
    '▲ 1 waking   ● 0 awake   ▼ 1 being saved   · 8 asleep',
    '',
    'Answers         3   every count right',
    '  from asleep   2   median 100 ms, p95 200 ms  █▅',
    '  from awake    1   median 4 ms, p95 4 ms',
    '',
    'counter-02 woke in 100 ms and went on counting from 2',
    'counter-02 woke in 200 ms for the first time',
    '',
  ]);
});

it.each([
  ['lost its memory', { memory: 1, file: 2 }],
  ['lost its file', { memory: 2, file: 1 }],
  ['went back', count(1)],
  ['counted twice', count(3)],
  ['is no counter', {}],
])('notices an actor that %s', (_, answer) => {
  const swarm = swarmOf(1, { w1: 1 });
  swarm.answered(swarm.members[0], count(1), 1, true);
  swarm.answered(swarm.members[0], answer, 1, true);
  expect(formatLine(progressLine(swarm, 2))).toMatch(/; 1 wrong count$/);
});

it('allows that a failed request was counted, and shows its text as text', () => {
  const swarm = swarmOf(1, { w1: 1 });
  swarm.failed(swarm.members[0], '502 \x1b[2Jno\nanswer');
  swarm.answered(swarm.members[0], count(2), 1, false);
  const text = plainText(demoView(swarm, 1, { columns: 80, rows: 24 }));
  expect(text).toContain('every count right, 1 request failed\n');
  expect(text).toContain('counter-1 gave no answer: 502 no answer\n');
});

it('keeps its figures on the screen however large the swarm is', () => {
  const lines = demoView(swarmOf(1000, { w1: 500, w2: 500 }), 1, { columns: 80, rows: 24 });
  expect(lines.length).toBeLessThanOrEqual(24);
  expect(Math.max(...lines.map(widthOf))).toBeLessThanOrEqual(80);
  expect(plainText(lines)).toContain('from awake');
});
