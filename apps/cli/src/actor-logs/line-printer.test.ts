import { create } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { LogLineSchema } from '#protocol';
import { LinePrinter, type LineStyle } from './line-printer.js';

function printed(style: LineStyle, ...lines: { text: string; container?: string; partial?: boolean }[]) {
  const printer = new LinePrinter(style);
  const time = timestampFromMs(0);
  return lines
    .map((line) => printer.format(create(LogLineSchema, { container: 'app', time, ...line })))
    .join('');
}

const hostile = '\x1b[31mred\x1b]0;title\x07\x1b[2J\x1b[6n\x9b1A\tand\rover\u202e\r';

it('gives a pipe the text as it was printed', () => {
  expect(printed({}, { text: hostile })).toBe(`${hostile}\n`);
});

it('gives a terminal colours, to the end of the line, and no other control', () => {
  expect(printed({ forTerminal: true }, { text: hostile })).toBe('\x1b[31mred\tand over\x1b[0m\n');
  const split = [{ text: '\x1b', partial: true }, { text: '[2J' }];
  expect(printed({ forTerminal: true }, ...split)).toBe('[2J\n');
});

it('joins the parts of a line, unless another comes between them', () => {
  const lines = [
    { text: 'a', partial: true },
    { text: 'b', partial: true },
    { text: 'c', container: 'db' },
  ];
  const time = '1970-01-01T00:00:00.000Z';
  expect(printed({ timestamps: true, containers: true }, ...lines)).toBe(
    `${time} [app] ab\n${time} [db] c\n`,
  );
});
