import { create } from '@bufbuild/protobuf';
import { ActorRecordSchema, LabelChangeSchema } from '#protocol';
import { labelFilter, relabel } from './index.js';

it.each([
  ['', true],
  ['tier=gpu', true],
  ['tier==gpu, zone', true],
  [' tier = gpu\r\n', true],
  ['tier=gpu,zone=b', false],
  ['tier=', false],
  ['tier!=gpu', false],
  ['rack!=1', true],
  ['!rack', true],
  ['!zone', false],
  ['constructor', false],
  ['zone in (b, a),tier', true],
  ['zone notin (a,b)', false],
  ['rack notin(1),zone in (c)', false],
])('the selector %j matches: %s', (selector, matches) => {
  expect(labelFilter(selector)({ tier: 'gpu', zone: 'a' })).toBe(matches);
});

it.each([' ', ',', 'tier=gpu,', 'tier in ()', 'tier in (a', 'tier=g%', "tier='gpu'", 'a=b;c=d', 'tier:gpu'])(
  'refuses the selector %j',
  (selector) => expect(() => labelFilter(selector)).toThrow('is not a selector'),
);

describe('relabel', () => {
  const actor = create(ActorRecordSchema, { metadata: { name: 'a' }, labels: { a: '1', b: '2' } });
  const after = (change: object) => relabel(actor, create(LabelChangeSchema, change));

  it('sets, removes and replaces', () => {
    expect(after({ set: { a: '9', c: '' }, remove: ['b'] })[0]).toHaveProperty('labels', { a: '9', c: '' });
    expect(after({ set: { b: '2' }, replace: true })[0]).toHaveProperty('labels', { b: '2' });
  });

  it('writes nothing for no change', () => {
    expect(after({ set: { a: '1' }, remove: ['z'] })).toEqual([]);
  });

  it('counts the labels that stay towards the limit', () => {
    const set = Object.fromEntries(Array.from({ length: 31 }, (_, index) => [`k${index}`, '']));
    expect(() => after({ set })).toThrow('it would have 33 labels');
    expect(after({ set, remove: ['a'] })).toHaveLength(1);
  });
});
