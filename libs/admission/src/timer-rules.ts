import { parseDuration } from '#domain';
import type { Timer, TimerRequest } from '#protocol';
import { cronFault, isTimeZone } from '#schedules';
import type { Violation } from './violations.js';

const longestTimeoutMs = 5 * 60_000;

const reservedHeader =
  /^(torpor[-_].*|connection|content-length|expect|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade)$/i;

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
  if (request) yield* badHeaders(request);
}

function* badHeaders({ headers }: TimerRequest): Generator<Violation> {
  const seen = new Set<string>();
  for (const [name, value] of Object.entries(headers)) {
    const path = `request.headers[${JSON.stringify(name)}]`;
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) yield { path, cause: 'is not the name of a header' };
    else if (reservedHeader.test(name)) yield { path, cause: "is Torpor's to set" };
    else if (seen.has(name.toLowerCase())) yield { path, cause: 'is there twice' };
    else if (/[^\t -~]/.test(value)) yield { path, cause: 'must be printable ASCII' };
    seen.add(name.toLowerCase());
  }
}
