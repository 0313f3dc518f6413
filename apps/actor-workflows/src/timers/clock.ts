import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { formatRef, type Ref, type timers } from '#domain';
import { nextOccurrence } from '#schedules';

export function clockFor(timer: Ref): timers.Clock {
  const nowMs = Date.now();
  return {
    nowMs,
    nextOccurrence: ({ cron, timeZone }) =>
      timestampFromMs(nextOccurrence({ cron, timeZone, seed: formatRef(timer) }, nowMs)),
  };
}
