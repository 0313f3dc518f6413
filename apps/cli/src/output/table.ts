import { printable } from './terminal.js';

/** Each heading, with how to fill its cell. */
export type Columns<Row> = Record<string, (row: Row) => string | number | undefined>;

/** Formats a table a few rows at a time, the first with the headings. Its columns can only grow. */
export function growingTable<Row>(columns: Columns<Row>): (rows: Row[]) => string {
  const headings = Object.keys(columns);
  // An empty cell gets a dash, so that awk finds every column in its place.
  const cellsOf = (row: Row): string[] =>
    Object.values(columns).map((cell) => printable(String(cell(row) ?? '')) || '-');
  let widths: number[] = [];
  const pad = (cells: string[]): string =>
    cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('   ');
  return (rows) => {
    const lines = [...(widths.length > 0 ? [] : [headings]), ...rows.map(cellsOf)];
    widths = headings.map((_, column) =>
      lines.reduce((widest, cells) => Math.max(widest, cells[column]?.length ?? 0), widths[column] ?? 0),
    );
    return lines.map((cells) => `${pad(cells).trimEnd()}\n`).join('');
  };
}

export const formatTable = <Row>(columns: Columns<Row>, rows: Row[]): string => growingTable(columns)(rows);
