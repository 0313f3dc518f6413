import { badInput } from '../bad-input.js';
import { parseDuration } from '../flags/moments.js';

export function overlapSecondsOf(text: string): number {
  const seconds = Math.ceil((parseDuration(text) ?? Number.NaN) / 1000);
  if (seconds <= 7 * 86_400) return seconds;
  throw badInput(`--overlap ${JSON.stringify(text)} is not a time of up to 7d, such as 0s, 30m or 24h.`);
}
