import { TorporError } from '#errors';
import { type ActorRecord, ActorState } from '#protocol';
import { describe, preconditionFailed } from '../failures.js';
import { identityOf } from '../kind.js';
import { actorKind } from './actor-kind.js';

export type Verb =
  | 'resume'
  | 'suspend'
  | 'pause'
  | 'revert'
  | 'restart'
  | 'delete'
  | 'update'
  | 'tag'
  | 'checkpoint'
  | 'rewind'
  | 'fork';

export const cannot = (verb: Verb, actor: ActorRecord): string =>
  `Cannot ${verb} the ${describe(actorKind, identityOf(actor))}`;

/** Why a verb does not apply in the actor's state. */
export function wrongState(verb: Verb, actor: ActorRecord): TorporError {
  const state = ActorState[actor.state];
  const reason = `ACTOR_${state}`;
  const because = `${cannot(verb, actor)}: it is ${state}.`;
  switch (actor.state) {
    case ActorState.CRASHED:
      return preconditionFailed(
        reason,
        `${because} Revert it to return to its last snapshot. ${actor.crash?.message ?? ''}`.trim(),
      );
    case ActorState.DELETING:
      return preconditionFailed(reason, because);
    case ActorState.SUSPENDED:
      return preconditionFailed(
        reason,
        `${because} ${verb === 'revert' ? 'It is at its last snapshot already.' : 'Resume it first.'}`,
      );
    case ActorState.RUNNING:
    case ActorState.PAUSED:
      return preconditionFailed(
        reason,
        `${because} Suspend it first${verb === 'delete' ? ', or delete it with any_state (--any-state)' : ''}.`,
      );
    default:
      return new TorporError({
        code: 'ABORTED',
        reason,
        message: `${because} Try again when that has ended.`,
      });
  }
}
