import { type Identity, identityOf, payerOf, requirementsOf } from '#domain';
import { type ActorRecord, type PlaceRequest, type Requirements } from '#protocol';

export type Wish = Omit<PlaceRequest, '$typeName' | '$unknown' | 'actor'> & {
  actor: Identity;
  requirements: Requirements;
};

/** What the actor's next epoch asks of the scheduler. */
export const placeRequestOf = (
  actor: ActorRecord,
  runningLimit: number | undefined,
  unfitWorkers: string[] = [],
): Wish => ({
  actor: identityOf(actor),
  epoch: actor.epoch + 1,
  requirements: { ...requirementsOf(actor), unfitWorkers },
  preferredWorker: actor.lastWorker,
  payer: payerOf(actor),
  runningLimit,
  inStack: actor.stack !== undefined,
});
