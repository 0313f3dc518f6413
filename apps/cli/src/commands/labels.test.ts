import { changeLabels, parseLabels } from './labels.js';

it('refuses what it cannot read', () => {
  expect(() => parseLabels('a=b,c')).toThrow('"c" is not a label');
});

it('sets and removes labels', () => {
  expect(changeLabels({ a: '1', b: '2', c: '3' }, ['a=9,d=', 'b-'])).toEqual({ a: '9', c: '3', d: '' });
});
