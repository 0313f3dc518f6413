import { type Timestamp, timestampDate, timestampMs } from '@bufbuild/protobuf/wkt';

const ageUnits = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
] as const;

/** In the largest unit of which there are at least two: 90s, 5m, 47h, 3d. */
export function formatAge(seconds: number): string {
  const [unit, length] = ageUnits.find(([, length]) => seconds >= 2 * length) ?? ['s', 1];
  return `${Math.max(0, Math.floor(seconds / length))}${unit}`;
}

export const ageOf = (time: Timestamp | undefined, now = Date.now()): string | undefined =>
  time && formatAge((now - timestampMs(time)) / 1000);

export const counted = (count: number | bigint, noun: string): string =>
  `${count} ${noun}${Number(count) === 1 ? '' : 's'}`;

export function formatBytes(bytes: number): string {
  const units = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi'];
  const power = bytes > 0 ? Math.floor(Math.log2(bytes) / 10) : 0;
  return `${Number((bytes / 1024 ** power).toFixed(1))}${units[power]}`;
}

/** In UTC, to the second. */
export const formatTimestamp = (time: Timestamp | undefined): string | undefined =>
  time && timestampDate(time).toISOString().replace(/\.\d+/, '');
