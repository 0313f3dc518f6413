import type { ActorState, LabeledActor } from '#protocol/public';
import { formatRef, type Ref, refOf } from '../../format.js';

/** Torpor does not number a worker's slots. `slot` is only where the actor is drawn, and stays while it does. */
export type Seat = { actor: Ref; state?: ActorState; worker: string; slot: number };

/** The actors that hold a slot, by ATESPACE/NAME. */
export type Seating = ReadonlyMap<string, Seat>;

/** An actor as it is now, or without `actor`, that it is gone. */
export type Sighting = { ref: Ref; actor?: Pick<LabeledActor, 'status'> };

export function reseated(before: Seating, sightings: Sighting[]): Seating {
  const seating = new Map(before);
  const taken = new Set([...before.values()].map(({ worker, slot }) => `${worker}/${slot}`));
  for (const { ref, actor } of sightings) {
    const key = formatRef(ref);
    const worker = actor?.status?.workerAssignment?.worker?.name;
    const former = seating.get(key);
    if (former) taken.delete(`${former.worker}/${former.slot}`);
    if (!worker) {
      seating.delete(key);
      continue;
    }
    let slot = former?.worker === worker ? former.slot : 0;
    while (taken.has(`${worker}/${slot}`)) slot++;
    taken.add(`${worker}/${slot}`);
    seating.set(key, { actor: refOf(ref), state: actor?.status?.state, worker, slot });
  }
  return seating;
}
