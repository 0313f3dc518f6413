import { keptConnectionsOf } from '#domain';
import { type ActorRecord, ActorState, type Placement } from '#protocol';

/** Where the sandbox's end of a parked WebSocket is: to be asked for at a placement, saved, or gone. */
export type Fate = Placement | 'asleep' | 'gone';

/** The worker has the last word, since it gives a connection only to whoever names its capture. */
export function fateOf(actor: ActorRecord | undefined, captureId: string): Fate {
  if (!actor) return 'gone';
  if (keptConnectionsOf(actor)?.captureId === captureId) return 'asleep';
  const { state, placement, operation } = actor;
  if (!placement || ![ActorState.RUNNING, ActorState.SUSPENDING, ActorState.PAUSING].includes(state))
    return 'gone';
  // A later save waits for the connection to be claimed.
  return operation?.id === captureId ? 'asleep' : placement;
}
