import { formatRef, identityOf } from '#domain';
import { TorporError } from '#errors';
import { type ActorRecord, ActorState } from '#protocol';

/** The run of an actor that a call has reached. A later one may hold an older copy of the call's session. */
export type Visit = { epoch: number; rewind: string | undefined };

const asleep = [ActorState.SUSPENDING, ActorState.SUSPENDED, ActorState.PAUSING, ActorState.PAUSED];

const latestRewindOf = ({ operation, timeline }: ActorRecord): string | undefined =>
  (operation?.rewind ?? timeline?.lastRewind)?.requestId;

export const visitTo = (actor: ActorRecord): Visit => ({ epoch: actor.epoch, rewind: latestRewindOf(actor) });

/** Why a call that has lost its stream cannot go on over another, if it cannot. */
export function interruptionOf(visit: Visit, actor: ActorRecord): TorporError | undefined {
  if (actor.state === ActorState.RUNNING && actor.epoch === visit.epoch) return undefined;
  const because = (reason: string, what: string): TorporError =>
    new TorporError({
      code: 'ABORTED',
      reason,
      message: `The actor "${formatRef(identityOf(actor))}" ${what}`,
    });
  if (latestRewindOf(actor) !== visit.rewind)
    return because(
      'ACTOR_REWOUND',
      'was rewound during the call. It has the commands that it had at that point.',
    );
  if (asleep.includes(actor.state)) return because('ACTOR_ASLEEP', 'was put to sleep.');
  if (actor.state === ActorState.RUNNING || actor.state === ActorState.RESUMING)
    return because('ACTOR_ASLEEP', 'was stopped during the call, and has been woken since.');
  const state = ActorState[actor.state].toLowerCase();
  return because(
    'ACTOR_STOPPED',
    `stopped during the call, and is now ${state}. "torpor describe actor" says why.`,
  );
}
