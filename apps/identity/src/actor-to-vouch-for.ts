import { actorKind, checkGuards, type Identity, identityOf, refOf } from '#domain';
import type { Resources } from '#event-store';
import type { ObjectRef } from '#protocol';

/** The actor that a request names, in any state. A uid that is not its own is ABORTED. */
export async function actorToVouchFor(
  resources: Resources,
  request: { actor?: ObjectRef; actorUid: string },
): Promise<Identity> {
  const actor = await resources.get(actorKind, refOf(request.actor));
  checkGuards(actorKind, actor, { uid: request.actorUid });
  return identityOf(actor);
}
