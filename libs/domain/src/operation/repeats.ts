import { type ActorRecord, ActorState, type BatchMember, type OperationRecord } from '#protocol';
import type { ActorEvent } from '../actor/actor-kind.js';
import { hasEvent } from '../event-names.js';

// A restart or a revert leaves no trace in an actor that has woken again, and a second one would discard its new work.

type Commit = { state?: ActorRecord; events: ActorEvent[] };

/** Whether only the actor's history can tell that an earlier try has done it. */
export const mayHaveHadIt = ({ spec }: OperationRecord, member: BatchMember, actor: ActorRecord): boolean =>
  (spec?.action.case === 'restart' || spec?.action.case === 'revert') && actor.epoch > member.epoch;

/** Whether this commit shows that the actor has had the verb since its batch was taken. */
export function showsItDone(
  { spec }: OperationRecord,
  member: BatchMember,
  { state, events }: Commit,
): boolean {
  if (!state || state.epoch < member.epoch) return false;
  return spec?.action.case === 'revert'
    ? hasEvent(events, 'ActorReverted')
    : state.bootsAfresh && state.state === ActorState.SUSPENDED;
}
