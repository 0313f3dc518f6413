import { resultOf, spreadOf } from './row.js';

const upTo = (count: number) => Array.from({ length: count }, (_, index) => count - index);
const compared = (samples, baseline, target) =>
  resultOf('case', {
    title: 'row',
    unit: 'ms',
    samples,
    baseline: { title: 'bare', samples: baseline, target },
  }).baseline;

it('takes percentiles by nearest rank', () => {
  expect(spreadOf(upTo(200))).toEqual({ count: 200, p50: 100, p95: 190, p99: 198 });
  expect(spreadOf([10, 9, 100])).toEqual({ count: 3, p50: 10, p95: 100, p99: 100 });
  expect(() => spreadOf([])).toThrow('no finite sample');
});

it.each([
  [[10, 10, 13], { atMost: 1, p95AtMost: 1.3 }, true],
  [[10, 10, 14], { atMost: 1, p95AtMost: 1.3 }, false],
  [[11, 11, 11], { atMost: 1 }, false],
  [[5, 5, 5], { atLeast: 0.5 }, true],
  [[4, 4, 9], { atLeast: 0.5 }, false],
  [[4, 4, 4], undefined, undefined],
])('judges %j against a baseline of 10 and the target %j as met: %s', (samples, target, met) => {
  expect(compared(samples, [10, 10, 10], target)?.met).toBe(met);
});
