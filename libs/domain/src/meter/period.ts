import { TorporError } from '#errors';

export const hourMs = 3_600_000;
const dayMs = 24 * hourMs;

/** An atespace's stored bytes are recorded when they change, and again after this long. */
export const storageRefreshMs = 30 * dayMs;
/** How far before a moment its level of stored bytes is looked for. */
export const storageLookBackMs = 2 * storageRefreshMs;
export const meterLifeMs = 400 * dayMs + storageLookBackMs;

/** In milliseconds since 1970, without its end. */
export type Period = { since: number; until: number };

export const hourOf = (ms: number): number => Math.floor(ms / hourMs) * hourMs;

export function periodOf({ since, until = Infinity }: Partial<Period>, now: number): Period {
  const end = until < now ? hourOf(until) : now;
  const last = new Date(end === now ? now : end - 1);
  const start = hourOf(since ?? Date.UTC(last.getUTCFullYear(), last.getUTCMonth()));
  if (start < end || (start === end && end === now)) return { since: start, until: end };
  throw new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'EMPTY_PERIOD',
    message: 'since: must be in the past, and in an earlier hour than until. Usage is counted by the hour.',
  });
}
