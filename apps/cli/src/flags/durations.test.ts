import { parseDuration as parseAsServer } from '#domain';
import { parseDuration, parseOverlap, parseWait, wholeSeconds } from './durations.js';

it.each([
  ['500ms', 500],
  ['90s', 90_000],
  ['1h30m', 5_400_000],
  ['1m500ms', 60_500],
  ['0.5d', 43_200_000],
])('reads %s in every flag as the server does', (text, ms) => {
  for (const parse of [parseAsServer, parseDuration, parseWait, parseOverlap]) expect(parse(text)).toBe(ms);
});

it('takes a bare number for seconds only in a wait', () => {
  expect(['30', '0.5'].map(parseWait)).toEqual([30_000, 500]);
  expect(() => parseOverlap('24')).toThrow('Give a time of up to 7d');
});

it.each(['', '0', '0s', '-1s', '1h30', '1.2.3', 'h', '5 m', '24h1s'])('refuses to wait for "%s"', (text) => {
  expect(() => parseWait(text)).toThrow('Give a time of up to 24h');
});

it('keeps zero apart from unset', () => {
  expect([parseOverlap('0s'), 1, undefined].map(wholeSeconds)).toEqual([0, 1, undefined]);
});
