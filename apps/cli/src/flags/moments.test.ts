import { timestampDate } from '@bufbuild/protobuf/wkt';
import { momentOf, parseSince } from './moments.js';

const now = Date.parse('2030-01-31T12:00Z');

it.each([
  ['0s', '2030-01-31T12:00Z'],
  ['1h30m', '2030-01-31T10:30Z'],
  ['1.5d', '2030-01-30T00:00Z'],
  ['999999d', '1970-01-01T00:00Z'],
  ['2030-01-31T09:00+02:00', '2030-01-31T07:00Z'],
  ['2030-01-31', '2030-01-31T00:00'],
])('reads %s as %s', (text, time) => {
  const start = parseSince(text, now);
  expect(start.case === 'sinceTime' && timestampDate(start.value)).toEqual(new Date(time));
});

it('reads a bare number as a sequence', () => {
  expect(parseSince('42')).toEqual({ case: 'afterSequence', value: 42n });
});

it.each(['', '-1', '5x', 'm', 'yesterday', '2030-02-30', '2030-01-31T25:00'])('refuses "%s"', (text) => {
  expect(() => parseSince(text)).toThrow('is not a duration');
});

it('reads an optional flag, and names it in a refusal', () => {
  expect(momentOf('--until', undefined)).toBeUndefined();
  expect(timestampDate(momentOf('--until', '2030-01-31T12:00Z'))).toEqual(new Date(now));
  expect(() => momentOf('--until', '', '7d')).toThrow('--until "" is not a duration such as 7d, or a time');
});
