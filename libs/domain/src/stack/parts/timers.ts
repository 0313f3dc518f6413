import { create, equals } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { present } from '../../kind.js';
import { specOfTimer, timerKind } from '../../timer/timer-kind.js';
import { ownedName, sizeOfRole, upTo } from '../layout.js';
import { differing, type Part } from './part.js';

export const timerOfMember = (
  { cron, timeZone, request, maxAttempts, timeout }: pb.StackTimer,
  actor: string,
): pb.Timer => create(pb.TimerSchema, { actor, cron, timeZone, request, maxAttempts, timeout });

export const timerPart: Part<pb.Timer, pb.TimerRecord> = {
  kind: timerKind,
  wantedIn: ({ stack, spec, replica }) =>
    spec.timers.flatMap((timer, position) =>
      upTo(sizeOfRole(spec, present(spec.roles.find(({ name }) => name === timer.role)))).map((index) => ({
        name: ownedName(stack.name, replica, timer.name, index),
        path: `timers[${position}]`,
        place: { replica },
        body: timerOfMember(timer, ownedName(stack.name, replica, timer.role, index)),
      })),
    ),
  compare: (body, { spec }) =>
    body.actor === spec?.actor
      ? { changes: differing({ definition: !equals(pb.TimerSchema, body, specOfTimer(spec)) }) }
      : { changes: ['actor'], by: 'remaking' },
};
