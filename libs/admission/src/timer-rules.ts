import { parseDuration } from '#domain';
import type { Timer } from '#protocol';
import { cronFault, isTimeZone } from '#schedules';
import { badHeaders } from './header-rules.js';
import type { Violation } from './violations.js';

const longestTimeoutMs = 5 * 60_000;

export function* badTimer({ metadata, at, cron, timeZone, timeout, request }: Timer): Generator<Violation> {
  if (!at && !cron) yield { path: 'cron', cause: 'is required, unless "at" names one time' };
  if (at && cron) yield { path: 'cron', cause: 'cannot stand beside "at". Make two timers' };
  const fault = cron && cronFault({ cron, seed: `${metadata?.atespace}/${metadata?.name}` });
  if (fault) yield { path: 'cron', cause: fault };
  if (timeZone && !cron)
    yield { path: 'time_zone', cause: 'is only for "cron", since "at" has an offset of its own' };
  if (timeZone && !isTimeZone(timeZone))
    yield { path: 'time_zone', cause: 'must be the name of a time zone, such as Europe/Berlin' };
  const timeoutMs = parseDuration(timeout) ?? 0;
  if (timeout && (timeoutMs < 1 || timeoutMs > longestTimeoutMs))
    yield { path: 'timeout', cause: 'must be above 0, and at most 5m' };
  if (request) yield* badHeaders(request.headers, 'request.headers');
}
