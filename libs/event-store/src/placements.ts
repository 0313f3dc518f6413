import { actorKind, formatRef, hasConnectionsOn, holderOf, type Identity } from '#domain';
import { TorporError } from '#errors';
import { callingWorker } from '#messaging';
import type { ActorRecord } from '#protocol';
import type { Resources } from './resources.js';

/** Gives the actor, if the log has that epoch of it placed on the calling worker now. It costs one read. */
export async function requirePlacedOnCaller(
  resources: Resources,
  { actor, epoch }: { actor?: Identity; epoch: number },
  { orAsleepWithConnections } = { orAsleepWithConnections: false },
): Promise<ActorRecord> {
  const worker = callingWorker();
  const record = actor?.uid ? await resources.find(actorKind, actor) : undefined;
  const placement = record?.placement;
  if (record && worker && placement?.epoch === epoch && placement.assignment?.worker?.name === worker)
    return record;
  if (record && worker && orAsleepWithConnections && hasConnectionsOn(record, worker, epoch)) return record;
  throw new TorporError({
    code: 'PERMISSION_DENIED',
    reason: 'NOT_PLACED_ON_CALLER',
    message: `Epoch ${epoch} of the actor "${actor ? formatRef(actor) : ''}" is not placed on the worker that asks.`,
  });
}

/**
 * False if a worker calls about an actor that it neither runs nor has the capture of. Such a report is
 * passed over and not refused, since an honest one that comes late looks the same.
 */
export function concernsCaller(actor: ActorRecord): boolean {
  const worker = callingWorker();
  return !worker || holderOf(actor) === worker;
}
