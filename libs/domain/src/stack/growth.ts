import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { present } from '../kind.js';
import { sizeOfRole } from './layout.js';
import type { Step } from './plan.js';
import type { Seat } from './roster.js';
import { autoscaledIn, rolesOfScalable, scaleOf, widthOf } from './scales.js';
import { presentSpec, type StackEvent } from './stack-kind.js';

/** The steps that add a member which only requests have asked for, after all that its role has. */
export const growthAmong = (stack: pb.StackRecord, steps: Step[], seats: Seat[]): Step[] =>
  steps.filter(({ wanted, found }) => {
    const spec = presentSpec(stack);
    const role = spec.roles.find(({ name }) => name === wanted?.place.role);
    const { replica, index = 0 } = wanted?.place ?? {};
    if (!role || found || index < sizeOfRole(spec, role)) return false;
    return !seats.some(
      ({ actor }) =>
        actor?.stack?.role === role.name && actor.stack.replica === replica && actor.stack.index > index,
    );
  });

/** Brings each scale down to where none of these steps is needed. */
export function withoutGrowth(stack: pb.StackRecord, refused: Step[]): StackEvent[] {
  const spec = presentSpec(stack);
  return autoscaledIn(spec).flatMap((scalable) => {
    const sizes = rolesOfScalable(spec, scalable).flatMap((role) =>
      refused
        .map(({ wanted }) => present(wanted).place)
        .filter((place) => place.role === role.name)
        .map(({ index }) => Math.floor(present(index) / widthOf(scalable, role))),
    );
    const [scale, all] = [scaleOf(stack, scalable), Math.min(...sizes)];
    if (all >= scale.replicas + scale.draining) return [];
    const replicas = Math.min(all, scale.replicas);
    return create(pb.StackAutoscaledSchema, { scale: { ...scale, replicas, draining: all - replicas } });
  });
}
