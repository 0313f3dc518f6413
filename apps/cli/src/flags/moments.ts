import { type Timestamp, timestampFromMs } from '@bufbuild/protobuf/wkt';
import type { ReadEventsRequest } from '#sdk';
import { badInput } from '../bad-input.js';
import { parseDuration } from './durations.js';

const time = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?))?$/;

/** Reads a sequence, a duration before now, or a time, which is local unless it names a zone. */
export function parseSince(text: string, now = Date.now()): ReadEventsRequest['start'] {
  if (/^\d{1,15}$/.test(text)) return { case: 'afterSequence', value: BigInt(text) };
  const moment = parseMoment(text, now);
  if (moment) return { case: 'sinceTime', value: moment };
  throw badInput(
    `--since ${JSON.stringify(text)} is not a duration such as 90s or 1h30m, a time such as 2030-01-31T09:00Z, or a sequence.`,
  );
}

/** Reads the value of a flag such as --until, if it was given. */
export function momentOf(
  flag: string,
  text: string | undefined,
  examples = '90s or 1h30m',
): Timestamp | undefined {
  const moment = text === undefined ? undefined : parseMoment(text);
  if (moment || text === undefined) return moment;
  throw badInput(
    `${flag} ${JSON.stringify(text)} is not a duration such as ${examples}, or a time such as 2030-01-31T09:00Z.`,
  );
}

/** Undefined if the text is neither a duration before now nor a time. */
export function parseMoment(text: string, now = Date.now()): Timestamp | undefined {
  const duration = parseDuration(text);
  const moment = duration === undefined ? timeOf(text) : now - duration;
  return Number.isNaN(moment) ? undefined : timestampFromMs(Math.max(0, Math.round(moment)));
}

function timeOf(text: string): number {
  const [, day = '', clock = '00:00'] = time.exec(text) ?? [];
  // JavaScript would take February 30 for a day in March.
  const isRealDay = day !== '' && new Date(day).toJSON()?.startsWith(day);
  return isRealDay ? Date.parse(`${day}T${clock}`) : Number.NaN;
}
