import { create, type MessageShape } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type Booking, resourcesOf } from '../actor/placement.js';
import { blobHold } from '../image/blob-keys.js';
import { identityOf, type Kind, present, unexpectedEvent } from '../kind.js';

const eventSchemas = [
  pb.WorkerCreatedSchema,
  pb.WorkerJoinedSchema,
  pb.WorkerRestartedSchema,
  pb.WorkerCapacitySetSchema,
  pb.WorkerRelabelledSchema,
  pb.WorkerDrainedSchema,
  pb.WorkerStoppingSchema,
  pb.WorkerLostSchema,
  pb.WorkerDeletedSchema,
] as const;

export type WorkerEvent = MessageShape<(typeof eventSchemas)[number]>;

const specOf = (worker: pb.Worker | undefined): pb.Worker => ({ ...present(worker), metadata: undefined });

export const workerKind: Kind<pb.WorkerRecord, WorkerEvent> = {
  name: 'worker',
  owner: 'installation',
  stateSchema: pb.WorkerRecordSchema,
  eventSchemas,

  begin(event) {
    if (event.$typeName !== 'torpor.v1.WorkerCreated') throw unexpectedEvent(event);
    return create(pb.WorkerRecordSchema, {
      metadata: event.worker?.metadata,
      spec: specOf(event.worker),
      state: pb.WorkerState.ACTIVE,
    });
  },

  evolve(worker, event) {
    switch (event.$typeName) {
      case 'torpor.v1.WorkerCreated':
        throw unexpectedEvent(event);
      case 'torpor.v1.WorkerJoined':
        return { ...worker, spec: specOf(event.worker), lease: event.lease, runtimes: event.runtimes };
      case 'torpor.v1.WorkerRestarted':
        return { ...worker, spec: specOf(event.worker), runtimes: event.runtimes, stopping: false };
      case 'torpor.v1.WorkerCapacitySet':
        return { ...worker, capacity: event.capacity };
      case 'torpor.v1.WorkerRelabelled':
        return { ...worker, spec: { ...present(worker.spec), labels: event.labels } };
      case 'torpor.v1.WorkerDrained':
        return { ...worker, state: pb.WorkerState.DRAINING };
      case 'torpor.v1.WorkerStopping':
        return { ...worker, stopping: true };
      case 'torpor.v1.WorkerLost':
        // Without an agent there is no capacity.
        return { ...worker, lease: undefined, capacity: undefined, stopping: false };
      case 'torpor.v1.WorkerDeleted':
        return undefined;
    }
  },

  holds: ({ runtimes }) => runtimes.map(blobHold),
};

export const takesActors = (worker: pb.WorkerRecord): boolean =>
  worker.state === pb.WorkerState.ACTIVE && worker.lease !== undefined && !worker.stopping;

export function assignmentTo(worker: pb.WorkerRecord): pb.WorkerAssignment {
  const { workerNamespace, workerPool, workerPod, workerPodUid, ip, nodeName } = present(worker.spec);
  return create(pb.WorkerAssignmentSchema, {
    worker: { name: identityOf(worker).name },
    workerNamespace,
    workerPool,
    workerPod,
    workerPodUid,
    workerPodIp: ip,
    nodeName,
  });
}

/** `allocated` is the total of its actors' bookings. */
export function workerView(worker: pb.WorkerRecord, allocated: Booking & { actors: number }): pb.Worker {
  const status = create(pb.WorkerStatusSchema, {
    state: worker.state,
    capacity: worker.capacity,
    allocated: { actors: allocated.actors, resources: resourcesOf(allocated) },
  });
  return { ...present(worker.spec), metadata: worker.metadata, status };
}
