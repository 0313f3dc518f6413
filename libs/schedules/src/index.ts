import { CronDate, CronExpressionParser } from 'cron-parser';
import { messageOf } from '#errors';

/** `seed` picks the values that an H stands for. */
export type Schedule = { cron: string; timeZone: string; seed: string };

const minuteMs = 60_000;
const quarterMs = 15 * minuteMs;
const longestShiftMs = 180 * minuteMs;

const words = ['@yearly', '@annually', '@monthly', '@weekly', '@daily', '@hourly'];
const example = 'such as "30 9 * * mon-fri" (minute, hour, day of the month, month, day of the week)';

const fieldsOf = (cron: string): string[] => cron.trim().split(/\s+/);

export const namesSeconds = (cron: string): boolean => fieldsOf(cron).length === 6;

/** The first occurrence after a time. Both are in milliseconds since 1970. */
export function nextOccurrence({ cron, timeZone, seed }: Schedule, afterMs: number): number {
  const options = { tz: timeZone || 'UTC', hashSeed: seed, currentDate: new Date(afterMs) };
  // To the parser Sunday's name is 0, at which no range can end.
  const text = fieldsOf(cron)
    .join(' ')
    .replace(/(?<!sun|0)-sun\b/gi, '-7');
  const line = CronExpressionParser.parse(text, options);
  const next = line.next().getTime();
  // The parser passes over such a time only if it is asked before the clocks have gone back.
  const repeatEnd = line.fields.hour.values.length < 24 && endOfRepeatAt(next, options.tz);
  return repeatEnd ? nextOccurrence({ cron, timeZone, seed }, repeatEnd - 1) : next;
}

/** If the clocks have gone back and show this time again: when they first show a new one. */
function endOfRepeatAt(ms: number, timeZone: string): number | undefined {
  const offsetAt = (time: number): number => new CronDate(new Date(time), timeZone).getUTCOffset() * minuteMs;
  const isRepeat = (time: number): boolean => {
    const shift = offsetAt(time - longestShiftMs) - offsetAt(time);
    return shift > 0 && offsetAt(time - shift) > offsetAt(time);
  };
  if (!isRepeat(ms)) return undefined;
  // Clocks change on a quarter of an hour.
  let end = Math.ceil(ms / quarterMs) * quarterMs;
  while (isRepeat(end)) end += quarterMs;
  return end;
}

export function isTimeZone(name: string): boolean {
  try {
    new Intl.DateTimeFormat('en', { timeZone: name });
    // Newer versions of Node also take offsets, and every replica must read a stored zone alike.
    return /^[a-z]/i.test(name);
  } catch {
    return false;
  }
}

/** What is wrong with a cron line, if anything. */
export function cronFault(schedule: Omit<Schedule, 'timeZone'>): string | undefined {
  const fields = fieldsOf(schedule.cron);
  const [first = ''] = fields;
  if (first.startsWith('@')) {
    return fields.length === 1 && words.includes(first) ? undefined : `is none of ${words.join(', ')}`;
  }
  if (/^(CRON_)?TZ=/.test(first)) return 'must not name a time zone, which has a field of its own';
  // The parser would fill a short line in from the left.
  if (fields.length < 5 || fields.length > 6)
    return `has ${first ? fields.length : 0} fields, not five. Write a line ${example}`;
  // A fifth Monday of February is decades away, and the search for it would stall the service.
  if (/#0*5/.test(schedule.cron)) return 'cannot name a fifth weekday. For the last Monday, write 1L';
  try {
    nextOccurrence({ ...schedule, timeZone: '' }, Date.now());
    return undefined;
  } catch (error) {
    const why = /loop limit|explicit day of month/i.test(messageOf(error))
      ? 'names a day that never comes'
      : `is not a cron line (${messageOf(error).replace(/[^ -~]/g, '?')})`;
    return `${why}. Write one ${example}`;
  }
}
