import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { timestampNow } from '@bufbuild/protobuf/wkt';
import { type ActorEvent, actorKind, actors, fold, present } from '#domain';
import { Resources } from '#event-store';
import {
  ActorCapturedSchema,
  type ActorRecord,
  ActorResumedSchema,
  ActorSuspendedSchema,
  PlacementSchema,
  WakeCause,
} from '#protocol';
import { ref } from '../site.js';
import { firstStandIn, type Plane } from './plane.js';

/** Gives an actor past wakes, each as one commit, so that no workflow finds one under way and joins in. */
export async function seedWakes(plane: Plane, name: string, count: number): Promise<void> {
  const resources = new Resources(plane.log);
  for (let wake = 0; wake < count; wake++) await resources.change(actorKind, ref(name), eventsOfOneWake);
  await plane.settle();
}

function eventsOfOneWake(asleep: ActorRecord): ActorEvent[] {
  const snapshot = present(asleep.snapshot);
  const placement = create(PlacementSchema, {
    epoch: asleep.epoch + 1,
    assignment: { worker: { name: firstStandIn } },
  });
  const waking = [
    ...actors.resume(asleep, { operationId: randomUUID(), cause: WakeCause.COMMAND, placement }),
    create(ActorResumedSchema),
  ];
  const operationId = randomUUID();
  return [
    ...waking,
    ...actors.suspend(present(fold(actorKind, asleep, waking, timestampNow())), { operationId }),
    create(ActorCapturedSchema, {
      capture: { id: operationId, scope: snapshot.scope, worker: firstStandIn },
    }),
    create(ActorSuspendedSchema, { snapshot }),
  ];
}
