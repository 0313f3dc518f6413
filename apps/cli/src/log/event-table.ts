import type { JsonObject, JsonValue } from '@bufbuild/protobuf';
import { timestampDate } from '@bufbuild/protobuf/wkt';
import type { LoggedEvent } from '#sdk';
import { nameOf } from '../kinds/kind.js';
import type { Columns } from '../output/table.js';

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

export const eventColumns: Columns<LoggedEvent> = {
  SEQUENCE: ({ sequence }) => String(sequence),
  TIME: ({ time }) => time && timestampDate(time).toISOString(),
  KIND: ({ kind }) => kind,
  NAME: nameOf,
  EVENT: ({ type }) => type,
  BY: ({ principal }) => principal,
  DETAILS: ({ data }) => detailsOf(data),
};
