import type { JsonObject, JsonValue } from '@bufbuild/protobuf';
import { timestampDate } from '@bufbuild/protobuf/wkt';
import type { LoggedEvent } from '#sdk';
import { printable } from '../output/terminal.js';

const headings = ['SEQUENCE', 'TIME', 'KIND', 'NAME', 'EVENT', 'BY', 'DETAILS'];
const longestDetails = 160;
/** Ids say little to a reader, and the other columns have the names. */
const isNoise = (field: string): boolean => /^(metadata|id|uid|lease)$|(Id|Uid|Keys?)$/.test(field);

function* leavesOf(value: JsonValue, field: string): Generator<string> {
  if (Array.isArray(value) || isNoise(field)) return;
  if (value === null || typeof value !== 'object') {
    yield `${field}=${/\s/.test(String(value)) ? JSON.stringify(value) : value}`;
    return;
  }
  for (const [inner, item] of Object.entries(value))
    yield* leavesOf(item, inner === 'name' && field ? field : inner);
}

function detailsOf(data: JsonObject = {}): string {
  const details = [...leavesOf(data, '')].join(' ');
  return details.length > longestDetails ? `${details.slice(0, longestDetails - 3)}...` : details;
}

const cellsOf = ({ sequence, time, kind, atespace, name, type, principal, data }: LoggedEvent): string[] =>
  [
    String(sequence),
    time ? timestampDate(time).toISOString() : '',
    kind,
    atespace ? `${atespace}/${name}` : name,
    type,
    principal,
    detailsOf(data),
  ].map((cell) => printable(cell) || '-');

/** A table that is printed as its rows come, so its columns can only grow. */
export class EventTable {
  private widths?: number[];

  format(events: LoggedEvent[]): string {
    const lines = [...(this.widths ? [] : [headings]), ...events.map(cellsOf)];
    const widths = headings.map((_, column) =>
      lines.reduce(
        (widest, cells) => Math.max(widest, cells[column]?.length ?? 0),
        this.widths?.[column] ?? 0,
      ),
    );
    this.widths = widths;
    const pad = (cells: string[]): string =>
      cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('   ');
    return lines.map((cells) => `${pad(cells).trimEnd()}\n`).join('');
  }
}
