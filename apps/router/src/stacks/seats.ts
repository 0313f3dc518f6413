import {
  actorKind,
  identityOf,
  isAutoscaled,
  isVisible,
  outgoingSpecs,
  ownedName,
  servingSpec,
  sizeOfRole,
  upTo,
} from '#domain';
import type { View } from '#event-store';
import type { ActorRecord, StackRecord, StackRole } from '#protocol';

/** The place of one member that a stack wants, whether or not its actor exists. */
export type Seat = { stack: StackRecord; role: StackRole; replica: number; index: number; name: string };

/** In one replica of the stack, or else in all. A member that a revision drops serves until its turn has come. */
export function seatsOfRole(stack: StackRecord, role: StackRole, onlyReplica?: number): Seat[] {
  const spec = servingSpec(stack);
  const outgoing = isAutoscaled(stack, role.name) ? [] : outgoingSpecs(stack);
  const sizes = outgoing.flatMap((old) =>
    old.roles.filter(({ name }) => name === role.name).map((each) => sizeOfRole(old, each)),
  );
  const replicas = Math.max(...[spec, ...outgoing].map((each) => each.replicas ?? 0));
  const { name } = identityOf(stack);
  return (onlyReplica === undefined ? upTo(replicas) : [onlyReplica]).flatMap((replica) =>
    upTo(Math.max(sizeOfRole(spec, role), ...sizes)).map((index) => ({
      stack,
      role,
      replica,
      index,
      name: ownedName(name, replica, role.name, index),
    })),
  );
}

export const keyOfSeat = ({ stack, name }: Seat): string => `${stack.metadata?.uid} ${name}`;

/** An actor that merely has a member's name is none. */
export async function memberIn(
  { stack, role, replica, name }: Seat,
  view: View,
): Promise<ActorRecord | undefined> {
  const { atespace, uid } = identityOf(stack);
  const actor = await view.find(actorKind, { atespace, name });
  const link = actor?.stack;
  const isMember = link?.uid === uid && link.replica === replica && link.role === role.name;
  return isMember && isVisible(actor) ? actor : undefined;
}
