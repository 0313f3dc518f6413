import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type ActorRecord, ActorState } from '#protocol';
import { minimumOfRole, upTo } from './layout.js';
import { type Member, memberPart, type Wanted } from './parts/index.js';
import { type Desired, isOwnedBy, type Observed, type Step } from './plan.js';

/** A member that is wanted, with its actor if the stack has that. */
export type Seat = { wanted: Wanted<Member>; actor?: ActorRecord };

export const membersOf = ({ stack }: Desired, { found }: Observed): ActorRecord[] =>
  [...(found.get(memberPart)?.values() ?? [])].filter((each) => isOwnedBy(stack, each)) as ActorRecord[];

export function seatsOf(desired: Desired, observed: Observed): Seat[] {
  const members = new Map(membersOf(desired, observed).map((actor) => [actor.metadata?.name, actor]));
  const all = (desired.wanted.get(memberPart) ?? []) as Wanted<Member>[];
  return all.map((wanted) => ({ wanted, actor: members.get(wanted.name) }));
}

export const isAvailable = ({ actor }: Seat): boolean =>
  actor !== undefined && actor.state !== ActorState.CRASHED && actor.state !== ActorState.DELETING;

/** For people: each of the roles that has fewer than its minimum among these seats, in any replica of the stack. */
export const shortfallsOf = (spec: pb.Stack, roles: pb.StackRole[], seats: Seat[]): string[] =>
  upTo(spec.replicas ?? 0).flatMap((replica) =>
    roles.flatMap((role) => {
      const count = seats.filter(
        ({ wanted: { place } }) => place.replica === replica && place.role === role.name,
      ).length;
      const minimum = minimumOfRole(spec, role);
      const where = spec.replicas === 1 ? '' : ` in replica ${replica}`;
      return count < minimum
        ? `the role "${role.name}" has ${count} of the ${minimum} that it needs${where}`
        : [];
    }),
  );

export function roleStatuses(
  { roles }: pb.Stack,
  seats: Seat[],
  members: ActorRecord[],
  steps: Step[],
): pb.RoleStatus[] {
  const outdated = new Set(steps.filter(({ part }) => part === memberPart).map(({ name }) => name));
  return roles.map(({ name }) => {
    const own = seats.filter(({ wanted }) => wanted.place.role === name);
    return create(pb.RoleStatusSchema, {
      name,
      wanted: own.length,
      existing: members.filter(({ stack }) => stack?.role === name).length,
      updated: own.filter(({ wanted, actor }) => actor && !outdated.has(wanted.name)).length,
      available: own.filter(isAvailable).length,
    });
  });
}
