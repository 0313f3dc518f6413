import { parseLabels, parseRef } from './typed-values.js';

it('reads a name with or without its atespace', () => {
  expect(parseRef('basket', 'shop')).toEqual({ atespace: 'shop', name: 'basket' });
  expect(parseRef('shared/basket', 'shop')).toEqual({ atespace: 'shared', name: 'basket' });
});

it('reads labels between commas or spaces, and names what is none', () => {
  expect(parseLabels('')).toEqual({});
  expect(parseLabels('tier = gold, example.com/plan=2030 trial=')).toEqual({
    tier: 'gold',
    'example.com/plan': '2030',
    trial: '',
  });
  expect(() => parseLabels('tier=gold,trial')).toThrow('"trial" is not a label');
});
