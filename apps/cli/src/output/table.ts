import { printable } from './terminal.js';

/** Each heading, with how to fill its cell. */
export type Columns<Row> = Record<string, (row: Row) => string | number | undefined>;

export function formatTable<Row>(columns: Columns<Row>, rows: Row[]): string {
  // An empty cell gets a dash, so that awk finds every column in its place.
  const cellsOf = (row: Row): string[] =>
    Object.values(columns).map((cell) => printable(String(cell(row) ?? '')) || '-');
  const headings = Object.keys(columns);
  const lines = [headings, ...rows.map(cellsOf)];
  const widths = headings.map((_, column) =>
    lines.reduce((widest, cells) => Math.max(widest, cells[column]?.length ?? 0), 0),
  );
  const pad = (cells: string[]): string =>
    cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('   ');
  return lines.map((cells) => `${pad(cells).trimEnd()}\n`).join('');
}
