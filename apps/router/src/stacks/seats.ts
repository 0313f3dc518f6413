import { actorKind, identityOf, isVisible, ownedName, servingSpec, sizeOfRole, upTo } from '#domain';
import type { View } from '#event-store';
import type { ActorRecord, StackRecord, StackRole } from '#protocol';

/** The place of one member that a stack wants, whether or not its actor exists. */
export type Seat = { stack: StackRecord; role: StackRole; replica: number; index: number; name: string };

/** In one replica of the stack, or else in all. */
export function seatsOfRole(stack: StackRecord, role: StackRole, onlyReplica?: number): Seat[] {
  const spec = servingSpec(stack);
  const { name } = identityOf(stack);
  return (onlyReplica === undefined ? upTo(spec.replicas ?? 0) : [onlyReplica]).flatMap((replica) =>
    upTo(sizeOfRole(spec, role)).map((index) => ({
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
