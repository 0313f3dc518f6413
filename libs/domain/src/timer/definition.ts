import { create, equals } from '@bufbuild/protobuf';
import { type Timestamp, timestampDate, timestampMs } from '@bufbuild/protobuf/wkt';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import { actorKind } from '../actor/actor-kind.js';
import {
  checkGuards,
  checkNameIsFree,
  describe,
  type Guards,
  immutable,
  isVisible,
  preconditionFailed,
} from '../failures.js';
import { identityOf, present, type Ref, refOf } from '../kind.js';
import { type Settle, settlingBy } from '../settlement.js';
import { isOwnTimer } from './own-names.js';
import { actorOfTimer, specOfTimer, type TimerEvent, timerKind } from './timer-kind.js';

/** The time, and what a cron line's first occurrence after it is. */
export type Clock = { nowMs: number; nextOccurrence(spec: pb.Timer): Timestamp };

/** Of those that an actor has set itself, and again of the others, so that neither can crowd out the other. */
export const mostTimersOfActor = 64;

/** Any earlier time is taken for a mistake. */
const pastLimitMs = 3_600_000;

function firstTimeOf(spec: pb.Timer, clock: Clock): Timestamp {
  if (!spec.at) return clock.nextOccurrence(spec);
  if (timestampMs(spec.at) >= clock.nowMs - pastLimitMs) return spec.at;
  throw new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'TIME_PASSED',
    message: `timer.at: ${timestampDate(spec.at).toISOString()} is more than an hour ago. Give a time that is to come.`,
  });
}

export function refusalOfActor(ref: Ref, actor: pb.ActorRecord | undefined): TorporError | undefined {
  if (isVisible(actor) && actor.state !== pb.ActorState.DELETING) return undefined;
  return preconditionFailed(
    'NO_SUCH_ACTOR',
    `There is no ${describe(actorKind, ref)} for the timer to call.`,
  );
}

export function reserve(
  current: pb.TimerRecord | undefined,
  { timer, uid, actorUid, clock }: { timer: pb.Timer; uid: string; actorUid: string; clock: Clock },
): TimerEvent[] {
  checkNameIsFree(timerKind, current);
  const metadata = create(pb.ResourceMetadataSchema, { ...refOf(timer.metadata), uid });
  const nextTime = firstTimeOf(timer, clock);
  return [create(pb.TimerReservedSchema, { timer: { ...specOfTimer(timer), metadata }, actorUid, nextTime })];
}

const hasEnded = ({ nextTime, firing }: pb.TimerRecord): boolean => !nextTime && !firing;

/** The ended timers that must go for a new one to fit among those of its actor, or else why it cannot. */
export function makeRoom(timer: pb.TimerRecord, ofActor: pb.TimerRecord[]): pb.TimerRecord[] | TorporError {
  const others = ofActor.filter(
    (other) => isOwnTimer(other) === isOwnTimer(timer) && identityOf(other).uid !== identityOf(timer).uid,
  );
  const excess = Math.max(0, others.length + 1 - mostTimersOfActor);
  const changedAt = ({ metadata }: pb.TimerRecord): number => timestampMs(present(metadata?.updateTime));
  const ended = others.filter(hasEnded).sort((one, other) => changedAt(one) - changedAt(other));
  if (ended.length >= excess) return ended.slice(0, excess);
  return new TorporError({
    code: 'RESOURCE_EXHAUSTED',
    reason: 'TOO_MANY_TIMERS',
    message: `The ${describe(actorKind, actorOfTimer(timer))} has ${mostTimersOfActor} timers that have yet to end, which is the limit. Delete one.`,
  });
}

export const settle: Settle<pb.TimerRecord, TimerEvent> = settlingBy(
  pb.TimerCreatedSchema,
  pb.TimerCreationUndoneSchema,
);

/** The same schedule stays where it is, so a one-off timer that has fired does not fire again. */
export function change(timer: pb.TimerRecord, given: pb.Timer, clock: Clock): TimerEvent[] {
  checkGuards(timerKind, timer, given.metadata);
  const [old, spec] = [present(timer.spec), specOfTimer(given)];
  if (spec.actor !== old.actor) throw immutable('timer.actor');
  if (equals(pb.TimerSchema, old, spec)) return [];
  const changed = create(pb.TimerChangedSchema, { timer: spec });
  const { at, cron, timeZone } = spec;
  if (equals(pb.TimerSchema, old, { ...old, at, cron, timeZone })) return [changed];
  return [changed, create(pb.TimerRescheduledSchema, { nextTime: firstTimeOf(spec, clock) })];
}

export function deleteTimer(timer: pb.TimerRecord, guards?: Guards): TimerEvent[] {
  checkGuards(timerKind, timer, guards);
  return [create(pb.TimerDeletedSchema, { stack: timer.stack })];
}

/** It may have been set again since it was chosen. */
export const deleteIfEnded = (timer: pb.TimerRecord): TimerEvent[] =>
  hasEnded(timer) ? deleteTimer(timer) : [];
