import { aligned, formatLine, plainText, spread, styled } from './lines.js';

it('colours a span only if asked, and lets no text bring its own escapes', () => {
  const line = ['a\x1b[2J\x07', styled('red', 'b\x1b]0;title\x07\nc\u202e')];
  expect(formatLine(line)).toBe('ab c');
  expect(formatLine(line, { colour: true })).toBe('a\x1b[31mb c\x1b[0m');
});

it('cuts a line by what shows of it', () => {
  const line = ['ab', styled('bold', '😀cd'), styled('red', 'e')];
  expect(formatLine(line, { columns: 6 })).toBe('ab😀cde');
  expect(formatLine(line, { columns: 4, colour: true })).toBe('ab\x1b[1m😀\x1b[0m…');
});

it('aligns cells whatever their style', () => {
  const rows = [
    [[styled('bold', 'a')], ['b']],
    [['lo', styled('red', 'ng')], ['c']],
  ];
  expect(plainText(aligned(rows))).toBe('a      b\nlong   c\n');
});

it('leaves out a right side that has no room', () => {
  expect([10, 7].map((columns) => formatLine(spread(['left'], ['up'], columns)))).toEqual([
    'left    up',
    'left',
  ]);
});
