import { cpuMillis, memoryBytes } from './quantity.js';

it.each([
  ['2', 2000],
  ['250m', 250],
  ['1.1', 1100],
  ['.5', 500],
  ['5.', 5000],
  ['0.0001', 1],
  ['1e-3', 1],
  ['1e-999999999999', 1],
  ['-1', -1000],
  ['-0', 0],
])('reads %s cores as %d millicores', (quantity, millis) => {
  expect(cpuMillis(quantity)).toBe(millis);
});

it.each([
  ['1k', 1000],
  ['1Ki', 1024],
  ['256Mi', 268_435_456],
  ['1.5Gi', 1_610_612_736],
  ['1.5G', 1_500_000_000],
  ['12E3', 12_000],
  ['1500m', 2],
  ['1E', Number.MAX_SAFE_INTEGER],
  ['1e999999999999', Number.MAX_SAFE_INTEGER],
])('reads %s as %d bytes', (quantity, bytes) => {
  expect(memoryBytes(quantity)).toBe(bytes);
});

it.each(['', '.', 'Mi', '1K', '1MB', '1 Mi', '1,5', '1e', '0x10', '1\n', '1'.repeat(33)])(
  'refuses %j',
  (text) => {
    expect(() => memoryBytes(text)).toThrow(/is not a quantity/);
  },
);
