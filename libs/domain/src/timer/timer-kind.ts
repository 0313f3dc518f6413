import { create, type MessageShape } from '@bufbuild/protobuf';
import type { Timestamp } from '@bufbuild/protobuf/wkt';
import * as pb from '#protocol';
import { type Identity, identityOf, type Kind, present, unexpectedEvent } from '../kind.js';

const eventSchemas = [
  pb.TimerReservedSchema,
  pb.TimerCreatedSchema,
  pb.TimerCreationUndoneSchema,
  pb.TimerChangedSchema,
  pb.TimerRescheduledSchema,
  pb.TimerFiringStartedSchema,
  pb.TimerRetryStartedSchema,
  pb.TimerAttemptFailedSchema,
  pb.TimerFiredSchema,
  pb.TimerFiringAbandonedSchema,
  pb.TimerDeletedSchema,
] as const;

export type TimerEvent = MessageShape<(typeof eventSchemas)[number]>;

export const specOfTimer = (timer: pb.Timer): pb.Timer => ({
  ...timer,
  metadata: undefined,
  status: undefined,
});

export const timerKind: Kind<pb.TimerRecord, TimerEvent> = {
  name: 'timer',
  owner: 'atespace',
  // Its actor keeps the atespace. One that has outlived that is about to go.
  goesWithAtespace: true,
  stateSchema: pb.TimerRecordSchema,
  eventSchemas,

  begin(event) {
    if (event.$typeName !== 'torpor.v1.TimerReserved') throw unexpectedEvent(event);
    const { actorUid, nextTime, stack } = event;
    const timer = present(event.timer);
    return create(pb.TimerRecordSchema, {
      metadata: timer.metadata,
      spec: specOfTimer(timer),
      actorUid,
      nextTime,
      stack,
      pending: true,
    });
  },

  evolve(timer, event, time) {
    switch (event.$typeName) {
      case 'torpor.v1.TimerReserved':
        throw unexpectedEvent(event);
      case 'torpor.v1.TimerCreated':
        return { ...timer, pending: false };
      case 'torpor.v1.TimerChanged':
        return { ...timer, spec: event.timer };
      case 'torpor.v1.TimerRescheduled':
        return { ...timer, nextTime: event.nextTime, firing: isAttempting(timer) ? timer.firing : undefined };
      case 'torpor.v1.TimerFiringStarted': {
        const { firingId: id, scheduledTime, nextTime } = event;
        const firing = create(pb.TimerFiringSchema, { id, scheduledTime, startTime: time });
        return { ...timer, nextTime, firing: withNewAttempt(firing, time) };
      }
      case 'torpor.v1.TimerRetryStarted':
        return { ...timer, firing: withNewAttempt(present(timer.firing), time) };
      case 'torpor.v1.TimerAttemptFailed': {
        const { result, reachedActor, retryTime } = event;
        const firing = present(timer.firing);
        const failures = firing.failures + Number(reachedActor);
        return {
          ...timer,
          lastResult: result,
          firing: { ...firing, failures, retryTime, attemptTime: undefined },
        };
      }
      case 'torpor.v1.TimerFired':
      case 'torpor.v1.TimerFiringAbandoned':
        return { ...timer, lastResult: event.result, firing: undefined };
      case 'torpor.v1.TimerCreationUndone':
      case 'torpor.v1.TimerDeleted':
        return undefined;
    }
  },
};

const withNewAttempt = (firing: pb.TimerFiring, time: Timestamp): pb.TimerFiring => ({
  ...firing,
  attempts: firing.attempts + 1,
  attemptTime: time,
  retryTime: undefined,
});

export const isAttempting = ({ firing }: pb.TimerRecord): boolean => firing?.attemptTime !== undefined;

export const actorOfTimer = (timer: pb.TimerRecord): Identity => ({
  atespace: identityOf(timer).atespace,
  name: present(timer.spec).actor,
  uid: timer.actorUid,
});

function stateOf({ firing, nextTime, lastResult }: pb.TimerRecord): pb.TimerState {
  if (firing) return firing.attemptTime ? pb.TimerState.FIRING : pb.TimerState.RETRYING;
  if (nextTime) return pb.TimerState.SCHEDULED;
  return lastResult?.failure ? pb.TimerState.FAILED : pb.TimerState.DONE;
}

export function timerView(timer: pb.TimerRecord): pb.Timer {
  const { metadata, spec, actorUid, nextTime, firing, lastResult } = timer;
  const status = { state: stateOf(timer), actorUid, nextTime, firing, lastResult };
  return { ...present(spec), metadata, status: create(pb.TimerStatusSchema, status) };
}
