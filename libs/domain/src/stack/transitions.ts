import { create } from '@bufbuild/protobuf';
import { timestampMs } from '@bufbuild/protobuf/wkt';
import type { Failure } from '#errors';
import * as pb from '#protocol';
import { recordFailure } from '../failures.js';
import { present } from '../kind.js';
import { checkNotDeleting } from './deciders.js';
import { minimumOfRole, upTo } from './layout.js';
import type { Desired } from './plan.js';
import type { Seat } from './roster.js';
import { presentSpec, type StackEvent } from './stack-kind.js';

/** A role in one replica of a stack. */
export type Squad = {
  description: string;
  minimum: number;
  /** How many roles in a row it starts after. */
  depth: number;
  /** Those that exist. Those that are kept awake come first, since their room is had anyway. */
  members: pb.ActorRecord[];
};

export type TransitionEnd = { failure?: Failure; problems?: pb.ActorProblem[] };

/** Longer than a consumer works on one message, so that the message was given up, or not restored. */
const abandonedAfterMs = 35 * 60_000;
const problemsKept = 20;

/** Its minimums are those of the revision, however far requests have made it grow. */
export function squadsOf(stack: pb.StackRecord, { depths }: Desired, seats: Seat[]): Squad[] {
  const spec = presentSpec(stack);
  return upTo(present(spec.replicas)).flatMap((replica) =>
    spec.roles.map((role) => ({
      description: `the role "${role.name}"${spec.replicas === 1 ? '' : ` in replica ${replica}`}`,
      minimum: minimumOfRole(spec, role),
      depth: present(depths.get(role.name)),
      members: seats
        .filter(({ wanted: { place } }) => place.replica === replica && place.role === role.name)
        .flatMap(({ actor }) => actor ?? [])
        .sort((one, other) => Number(other.keptAwake) - Number(one.keptAwake)),
    })),
  );
}

export const transitionUnderWay = (
  { transition }: pb.StackRecord,
  nowMs: number,
): pb.StackTransition | undefined =>
  transition && nowMs - timestampMs(present(transition.startTime)) < abandonedAfterMs
    ? transition
    : undefined;

/** One at a time. While another is under way it does nothing, and the caller joins that or waits for it. */
export function beginTransition(
  stack: pb.StackRecord,
  { awake, keptAwake, nowMs }: { awake: boolean; keptAwake: string[]; nowMs: number },
): StackEvent[] {
  checkNotDeleting(stack);
  if (transitionUnderWay(stack, nowMs)) return [];
  return [awake ? create(pb.StackResumeStartedSchema, { keptAwake }) : create(pb.StackSuspendStartedSchema)];
}

export function endTransition(
  stack: pb.StackRecord,
  { number, awake }: pb.StackTransition,
  { failure, problems = [] }: TransitionEnd,
): StackEvent[] {
  if (stack.transition?.number !== number) return [];
  if (failure) return [create(pb.StackTransitionFailedSchema, { failure: recordFailure(failure) })];
  return [
    awake
      ? create(pb.StackResumedSchema, { problems: problems.slice(0, problemsKept) })
      : create(pb.StackSuspendedSchema),
  ];
}
