import { changeLabels, labelFilter, parseLabels } from './labels.js';

it.each([
  ['', true],
  ['tier=gpu', true],
  ['tier==gpu, zone', true],
  ['tier=gpu,zone=b', false],
  ['tier!=gpu', false],
  ['rack!=1', true],
  ['!rack', true],
  ['!zone', false],
  ['constructor', false],
])('the selector %j matches: %s', (selector, matches) => {
  expect(labelFilter(selector)({ tier: 'gpu', zone: 'a' })).toBe(matches);
});

it('refuses what it cannot read', () => {
  expect(() => labelFilter('tier in (gpu)')).toThrow('"tier in (gpu)" is not a selector');
  expect(() => parseLabels('a=b,c')).toThrow('"c" is not a label');
});

it('sets and removes labels', () => {
  expect(changeLabels({ a: '1', b: '2', c: '3' }, ['a=9,d=', 'b-'])).toEqual({ a: '9', c: '3', d: '' });
});
