import {
  type DescMessage,
  type JsonObject,
  type MessageShape,
  toJson,
  toJsonString,
} from '@bufbuild/protobuf';
import { printDocument } from '../output/resources.js';
import type { Columns } from '../output/table.js';
import { escapeControls, printable, write } from '../output/terminal.js';

/** Waits for a slow reader. False once there is none, as when `head` has seen enough. */
type Printer<Item> = (items: Item[]) => Promise<boolean>;

/** A table that is printed as its rows come, so its columns can only grow. */
function tablePrinter<Item>(columns: Columns<Item>): Printer<Item> {
  const headings = Object.keys(columns);
  const cellsOf = (item: Item): string[] =>
    Object.values(columns).map((cell) => printable(String(cell(item) ?? '')) || '-');
  let widths: number[] = [];
  return (items) => {
    const lines = [...(widths.length > 0 ? [] : [headings]), ...items.map(cellsOf)];
    widths = headings.map((_, column) =>
      lines.reduce((widest, cells) => Math.max(widest, cells[column]?.length ?? 0), widths[column] ?? 0),
    );
    const pad = (cells: string[]): string =>
      cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('   ');
    return write(lines.map((cells) => `${pad(cells).trimEnd()}\n`).join(''));
  };
}

export function streamPrinter<Schema extends DescMessage>(
  schema: Schema,
  columns: Columns<MessageShape<Schema>>,
  format: 'json' | 'yaml' | undefined,
): Printer<MessageShape<Schema>> {
  if (!format) return tablePrinter(columns);
  if (format === 'json')
    return (items) => write(items.map((item) => `${escapeControls(toJsonString(schema, item))}\n`).join(''));
  return async (items) => {
    for (const item of items) {
      if (!(await write('---\n'))) return false;
      await printDocument(toJson(schema, item) as JsonObject, format);
    }
    return true;
  };
}
