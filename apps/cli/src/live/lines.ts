import { printable } from '../output/terminal.js';

const codes = { bold: '1', dim: '2', red: '31', green: '32', yellow: '33', magenta: '35', cyan: '36' };

export type Style = keyof typeof codes;
export type Span = string | { text: string; style?: Style };
/** Text stays apart from its style until it is printed, so that none can pass for an escape sequence. */
export type Line = Span[];
export type Size = { columns: number; rows: number };

export const styled = (style: Style | undefined, text: string): Span => ({ text, style });

const charactersOf = (span: Span): string[] => [...printable(typeof span === 'string' ? span : span.text)];

export const widthOf = (line: Line): number => line.reduce((sum, span) => sum + charactersOf(span).length, 0);

export function formatLine(line: Line, { columns = Number.POSITIVE_INFINITY, colour = false } = {}): string {
  const isCut = widthOf(line) > columns;
  let room = isCut ? columns - 1 : columns;
  const parts = line.map((span) => {
    const characters = charactersOf(span).slice(0, room);
    room -= characters.length;
    const style = colour && characters.length > 0 && typeof span !== 'string' && span.style;
    return style ? `\x1b[${codes[style]}m${characters.join('')}\x1b[0m` : characters.join('');
  });
  return isCut ? `${parts.join('')}…` : parts.join('').trimEnd();
}

export const plainText = (lines: Line[]): string => lines.map((line) => `${formatLine(line)}\n`).join('');

/** The second part goes to the right edge, and is left out if there is no room for it. */
export function spread(left: Line, right: Line, columns: number): Line {
  const gap = Math.min(columns, 120) - widthOf(left) - widthOf(right);
  return gap < 2 ? left : [...left, ' '.repeat(gap), ...right];
}

/** Rows of cells, in columns. */
export function aligned(rows: Line[][]): Line[] {
  const widths: number[] = [];
  for (const cells of rows)
    for (const [column, cell] of cells.entries())
      widths[column] = Math.max(widths[column] ?? 0, widthOf(cell));
  const padded = (cell: Line, column: number): Line => [
    ...cell,
    ' '.repeat((widths[column] ?? 0) - widthOf(cell) + 3),
  ];
  return rows.map((cells) =>
    cells.flatMap((cell, column) => (column < cells.length - 1 ? padded(cell, column) : cell)),
  );
}

export const formatCount = (count: number): string => count.toLocaleString('en-US');

export const counted = (count: number, noun: string): string =>
  `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
