import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { present, type Ref } from '../kind.js';

// What follows from a stack's spec alone: its defaults, its numbers, its names and its order.

export const specOfStack = (stack: pb.Stack): pb.Stack => ({
  ...stack,
  metadata: undefined,
  status: undefined,
});

export function fillStackDefaults(stack: pb.Stack): void {
  for (const scalable of [stack, ...stack.roles, ...stack.scalingGroups]) scalable.replicas ??= 1;
  stack.maxRecoveries ??= 3;
  stack.rollout ??= create(pb.RolloutPolicySchema);
  stack.rollout.maxUnavailable ||= 1;
  stack.rollout.soakSeconds ??= 5;
}

const factorOf = ({ scalingGroups }: pb.Stack, role: pb.StackRole): number =>
  scalingGroups.find(({ roles }) => roles.includes(role.name))?.replicas ?? 1;

/** In one replica of the stack. */
export const sizeOfRole = (spec: pb.Stack, role: pb.StackRole): number =>
  present(role.replicas) * factorOf(spec, role);

export const minimumOfRole = (spec: pb.Stack, role: pb.StackRole): number =>
  (role.minAvailable ?? present(role.replicas)) * factorOf(spec, role);

export const upTo = (count: number): number[] => Array.from({ length: count }, (_, index) => index);

/** The first replica has no number, so that nothing is renamed when a second comes. */
export const ownedName = (stack: string, replica: number, ...parts: (string | number)[]): string =>
  [stack, ...(replica > 0 ? [`r${replica}`] : []), ...parts].join('-');

export function templateOfRole({ template }: pb.StackRole, { atespace }: Ref): Ref {
  const [first = '', second] = template.split('/');
  return second ? { atespace: first, name: second } : { atespace, name: first };
}

/** A way from `start` back to it, with `start` at both ends, if there is one. */
export function cycleThrough(start: string, next: (name: string) => string[]): string[] | undefined {
  const ways = new Map([[start, [start]]]);
  for (const [name, way] of ways) {
    for (const following of next(name)) {
      if (following === start) return [...way, start];
      if (!ways.has(following)) ways.set(following, [...way, following]);
    }
  }
  return undefined;
}

/** By role, the longest chain of roles that it starts after. The spec must have no cycle. */
export function depthsOfRoles({ roles }: pb.Stack): Map<string, number> {
  const depths = new Map<string, number>();
  const depthOf = (name: string): number => {
    const { startsAfter } = present(roles.find((role) => role.name === name));
    const depth = depths.get(name) ?? Math.max(-1, ...startsAfter.map(depthOf)) + 1;
    depths.set(name, depth);
    return depth;
  };
  for (const { name } of roles) depthOf(name);
  return depths;
}
