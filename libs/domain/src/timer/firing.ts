import { create } from '@bufbuild/protobuf';
import { timestampDate, timestampFromMs, timestampMs } from '@bufbuild/protobuf/wkt';
import type { Failure } from '#errors';
import * as pb from '#protocol';
import { parseDuration } from '../actor/settings.js';
import { recordFailure } from '../failures.js';
import { identityOf, present } from '../kind.js';
import type { Clock } from './definition.js';
import { ownNameOf } from './own-names.js';
import { isAttempting, type TimerEvent } from './timer-kind.js';

/** `reachedActor` is false if it could not be woken or reached. */
export type AttemptOutcome = { reachedActor: boolean; httpStatus?: number; failure?: Failure };

const defaultMaxAttempts = 10;
const firstRetryMs = 1000;
const longestRetryMs = 5 * 60_000;
const longestFiringMs = 7 * 86_400_000;
/** Longer than a wake and the longest timeout together. Another replica takes over long before, as a rule. */
const lostAttemptMs = 15 * 60_000;
const longestMessage = 500;

/** When something is next to begin, in milliseconds since 1970. Firings of one timer never overlap. */
export function dueMsOf({ pending, firing, nextTime }: pb.TimerRecord): number | undefined {
  if (pending) return undefined;
  if (firing?.attemptTime) return timestampMs(firing.attemptTime) + lostAttemptMs;
  const due = firing?.retryTime ?? nextTime;
  return due && timestampMs(due);
}

/** The next time is counted from now, so all the occurrences that have been missed make one firing. */
export function startAttempt(timer: pb.TimerRecord, clock: Clock): TimerEvent[] {
  if (clock.nowMs < (dueMsOf(timer) ?? Number.POSITIVE_INFINITY)) return [];
  if (timer.firing) return [create(pb.TimerRetryStartedSchema)];
  const [spec, scheduledTime] = [present(timer.spec), present(timer.nextTime)];
  return [
    create(pb.TimerFiringStartedSchema, {
      // Not random, so that a firing which a restored backup repeats has the id that it had.
      firingId: `${identityOf(timer).uid}.${timestampMs(scheduledTime)}`,
      scheduledTime,
      nextTime: spec.cron ? clock.nextOccurrence(spec) : undefined,
    }),
  ];
}

export const isUnderWay = (timer: pb.TimerRecord, { id, attempts }: pb.TimerFiring): boolean =>
  isAttempting(timer) && timer.firing?.id === id && timer.firing.attempts === attempts;

export function endAttempt(
  timer: pb.TimerRecord,
  { attempt, outcome, nowMs }: { attempt: pb.TimerFiring; outcome: AttemptOutcome; nowMs: number },
): TimerEvent[] {
  if (!isUnderWay(timer, attempt)) return [];
  const { reachedActor, httpStatus = 0 } = outcome;
  const failure = failureOf(outcome);
  const result = {
    firingId: attempt.id,
    scheduledTime: attempt.scheduledTime,
    endTime: timestampFromMs(nowMs),
    attempt: attempt.attempts,
    httpStatus,
    failure: failure && recordFailure(brief(failure)),
  };
  if (!failure) return [create(pb.TimerFiredSchema, { result })];
  const isLast =
    attempt.failures + Number(reachedActor) >= (timer.spec?.maxAttempts || defaultMaxAttempts) ||
    nowMs - timestampMs(present(attempt.startTime)) > longestFiringMs;
  if (isLast) return [create(pb.TimerFiringAbandonedSchema, { result })];
  const waitMs = Math.min(longestRetryMs, firstRetryMs * 3 ** (attempt.attempts - 1));
  const retryTime = timestampFromMs(nowMs + waitMs);
  return [create(pb.TimerAttemptFailedSchema, { result, reachedActor, retryTime })];
}

const brief = ({ code, reason, message }: Failure): Failure => ({
  code,
  reason,
  message: [...message].slice(0, longestMessage).join(''),
});

export function failureOf({ failure, httpStatus = 0 }: AttemptOutcome): Failure | undefined {
  if (failure || (httpStatus >= 200 && httpStatus < 300)) return failure;
  return {
    code: 'UNKNOWN',
    reason: 'HTTP_STATUS',
    message: `The actor answered with the status ${httpStatus}.`,
  };
}

/** What the attempt under way sends, and how long it waits for the answer. */
export function deliveryOf(timer: pb.TimerRecord): { request: pb.TimerRequest; limitMs: number } {
  const { id, scheduledTime, attempts } = present(timer.firing);
  const { request, timeout } = present(timer.spec);
  const { method, path, port, headers, body } = request ?? create(pb.TimerRequestSchema);
  const hasType = Object.keys(headers).some((name) => name.toLowerCase() === 'content-type');
  return {
    request: create(pb.TimerRequestSchema, {
      method: method || 'POST',
      path: path || '/',
      port,
      headers: {
        ...headers,
        ...(body && !hasType && { 'content-type': contentTypeOf(body) }),
        'torpor-timer-id': id,
        'torpor-timer-name': ownNameOf(timer),
        'torpor-timer-time': timestampDate(present(scheduledTime)).toISOString(),
        'torpor-timer-attempt': String(attempts),
      },
      body,
    }),
    limitMs: present(parseDuration(timeout || '1m')),
  };
}

function contentTypeOf(body: string): string {
  try {
    JSON.parse(body);
    return 'application/json';
  } catch {
    return 'text/plain; charset=utf-8';
  }
}
