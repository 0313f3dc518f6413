import { create, type MessageShape } from '@bufbuild/protobuf';
import type { Timestamp } from '@bufbuild/protobuf/wkt';
import * as pb from '#protocol';
import { present } from '../kind.js';
import { withScales } from './scales.js';

export const capacityEventSchemas = [
  pb.StackResumeStartedSchema,
  pb.StackResumedSchema,
  pb.StackSuspendStartedSchema,
  pb.StackSuspendedSchema,
  pb.StackTransitionFailedSchema,
  pb.StackAutoscaledSchema,
] as const;

export type CapacityEvent = MessageShape<(typeof capacityEventSchemas)[number]>;

export const isCapacityEvent = (event: { $typeName: string }): event is CapacityEvent =>
  capacityEventSchemas.some(({ typeName }) => typeName === event.$typeName);

export function evolveCapacity(stack: pb.StackRecord, event: CapacityEvent, time: Timestamp): pb.StackRecord {
  const status = present(stack.status);
  const number = stack.transition?.number ?? stack.transitionOutcome?.number ?? 0;
  const begun = (awake: boolean, keptAwake?: string[]): pb.StackRecord => ({
    ...stack,
    transition: create(pb.StackTransitionSchema, { number: number + 1, awake, keptAwake, startTime: time }),
  });
  const ended = (outcome: {
    failure?: pb.OperationFailure;
    problems?: pb.ActorProblem[];
  }): pb.StackRecord => ({
    ...stack,
    transition: undefined,
    transitionOutcome: create(pb.StackTransitionOutcomeSchema, { number, ...outcome }),
  });
  switch (event.$typeName) {
    case 'torpor.v1.StackResumeStarted':
      return begun(true, event.keptAwake);
    case 'torpor.v1.StackResumed':
      return { ...ended({ problems: event.problems }), status: { ...status, awake: true } };
    // At once, so that no recovery wakes a member behind the suspend.
    case 'torpor.v1.StackSuspendStarted':
      return { ...begun(false), status: { ...status, awake: false } };
    case 'torpor.v1.StackSuspended':
      return { ...ended({}), status: { ...status, awake: false } };
    case 'torpor.v1.StackTransitionFailed':
      return ended({ failure: event.failure });
    case 'torpor.v1.StackAutoscaled':
      return withScales(stack, [...status.scales, present(event.scale)]);
  }
}
