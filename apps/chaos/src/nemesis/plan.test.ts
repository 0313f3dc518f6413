import { Random } from '../random.js';
import { faults } from './faults.js';
import { planFaults } from './plan.js';

const leaseMs = 6000;

function planFor(seed: number, minutes: number) {
  const plan = planFaults(new Random(seed, 'nemesis'), leaseMs);
  const planned = [];
  for (let at = 0; at < minutes * 60_000; at += planned.at(-1)?.gapMs ?? 0) planned.push(plan.next().value);
  return planned;
}

it('depends on the seed alone', () => {
  expect(planFor(1, 2)).toEqual(planFor(1, 2));
  expect(planFor(1, 2)).not.toEqual(planFor(2, 2));
});

it.each([1, 2, 3])(
  'has over 200 faults in 15 minutes: of every kind, overlapping, and past the lease (seed %d)',
  (seed) => {
    const plan = planFor(seed, 15);
    expect(plan.length).toBeGreaterThan(200);
    expect(new Set(plan.map(({ kind }) => kind))).toEqual(new Set(Object.keys(faults)));
    expect(plan.filter(({ lastsMs, gapMs }) => lastsMs > gapMs).length).toBeGreaterThan(50);
    expect(plan.filter(({ lastsMs }) => lastsMs > leaseMs).length).toBeGreaterThan(50);
  },
);
