import { create } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { ActorState, LabeledActorSchema, WorkerSchema, WorkerState } from '#sdk';
import { plainText } from '../live/lines.js';
import { topView } from './view.js';

const time = new Date(2030, 0, 1, 9, 30, 5);
const size = { columns: 80, rows: 24 };

const worker = (name: string, used: number, slots?: number) =>
  create(WorkerSchema, {
    metadata: { name },
    status: {
      state: WorkerState.ACTIVE,
      allocated: { actors: used },
      capacity: slots ? { actors: slots } : undefined,
    },
  });

const actor = (name: string, status: object) =>
  create(LabeledActorSchema, {
    metadata: { atespace: 'shop', name, updateTime: timestampFromMs(time.getTime() - 7000) },
    actorTemplate: { atespace: 'shop', name: 'basket' },
    status,
  });

const awake = (name: string) =>
  actor(name, { state: ActorState.RUNNING, workerAssignment: { worker: { name: 'w1' } } });

it('shows workers and actors, with what a crashed one printed as text', () => {
  const crashed = actor('bob', { state: ActorState.CRASHED, crash: { message: 'exit 1:\n\x1b[2Jboom' } });
  const reading = {
    time,
    workers: [worker('w1', 1, 4), worker('w2', 0)],
    counts: { RUNNING: 1, CRASHED: 1, SUSPENDED: 100_000 },
    actors: [crashed, awake('ann')],
  };
  expect(plainText(topView(reading, {}, size)).split('\n')).toEqual([
    'torpor top   all atespaces                        1 of 4 slots in use   09:30:05',
    '100,002 actors   × 1 crashed   ● 1 running   · 100,000 suspended',
    '',
    'WORKER   STATE             SLOTS                  CPU BOOKED   MEMORY BOOKED',
    'w1       ACTIVE            ████░░░░░░░░░░░░ 1/4   0/0          0/0',
    'w2       ACTIVE,NO_AGENT   ░░░░░░░░░░░░░░░░ 0/0   0/0          0/0',
    '',
    'ACTOR      STATE     CHANGED   WORKER   TEMPLATE',
    'shop/bob   CRASHED   7s        -        shop/basket   exit 1: boom',
    'shop/ann   RUNNING   7s        w1       shop/basket',
    'and 100,000 more',
    '',
  ]);
});

it('fits a large fleet on the screen, and counts what it leaves out', () => {
  const names = Array.from({ length: 50 }, (_, index) => `n${index}`);
  const reading = {
    time,
    workers: names.map((name) => worker(name, 1, 1)),
    counts: { RUNNING: 50 },
    actors: names.map(awake),
  };
  const lines = topView(reading, {}, size);
  expect(lines).toHaveLength(24);
  expect(plainText(lines).match(/and \d+ more/g)).toEqual(['and 44 more', 'and 40 more']);
});

it('says what it cannot show, and why', () => {
  const text = plainText(topView({ time, counts: {}, actors: [] }, { atespace: 'shop' }, size, 'No answer.'));
  expect(text).toMatch(
    /shop.*\n0 actors\nNot current: No answer.\nYou may not list the workers.\n\nThere are no actors/,
  );
});
