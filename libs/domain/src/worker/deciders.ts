import { create, equals } from '@bufbuild/protobuf';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import { checkGuards, checkNameIsFree, type Guards, immutable } from '../failures.js';
import { present, refOf } from '../kind.js';
import { type WorkerEvent, workerKind } from './worker-kind.js';

export function createWorker(
  current: pb.WorkerRecord | undefined,
  command: { worker: pb.Worker; uid: string },
): WorkerEvent[] {
  checkNameIsFree(workerKind, current);
  const metadata = create(pb.ResourceMetadataSchema, { ...refOf(command.worker.metadata), uid: command.uid });
  return [create(pb.WorkerCreatedSchema, { worker: { ...command.worker, metadata } })];
}

type Arrival = {
  worker: pb.Worker;
  capacity: pb.WorkerResources;
  lease: pb.WorkerLease;
  runtimes?: string[];
};

/** Labels that an operator added are kept. */
const describedAs = (current: pb.WorkerRecord | undefined, worker: pb.Worker): pb.Worker => ({
  ...worker,
  labels: { ...current?.spec?.labels, ...worker.labels },
});

/** An agent takes up its record, making it if need be. */
export function join(
  current: pb.WorkerRecord | undefined,
  command: Arrival & { uid: string },
): WorkerEvent[] {
  const { worker, capacity, lease, runtimes } = command;
  if (current?.lease?.id === lease.id) return [];
  if (current?.lease && current.spec?.workerPodUid !== worker.workerPodUid) {
    throw new TorporError({
      code: 'ALREADY_EXISTS',
      reason: 'WORKER_NAME_TAKEN',
      message: `Another agent holds the worker name "${worker.metadata?.name}". Choose another name, or delete that worker.`,
    });
  }
  return [
    ...(current ? endAnyLease(current, pb.WorkerLossCause.RESTARTED) : createWorker(current, command)),
    create(pb.WorkerJoinedSchema, { worker: describedAs(current, worker), lease, runtimes }),
    create(pb.WorkerCapacitySetSchema, { capacity }),
  ];
}

/** An agent goes on under its last process's lease. One that has ended stays so. */
export function restart(current: pb.WorkerRecord | undefined, command: Arrival): WorkerEvent[] {
  const { worker, capacity, lease, runtimes } = command;
  if (current?.lease?.id !== lease.id) return [];
  return [
    create(pb.WorkerRestartedSchema, { worker: describedAs(current, worker), runtimes }),
    ...setCapacity(current, capacity),
  ];
}

export function update(worker: pb.WorkerRecord, given: pb.Worker): WorkerEvent[] {
  checkGuards(workerKind, worker, given.metadata);
  const stored = present(worker.spec);
  const fixed = [
    'workerNamespace',
    'workerPool',
    'workerPod',
    'workerPodUid',
    'nodeName',
    'ip',
    'sandboxClass',
  ] as const;
  const changed = fixed.find((field) => stored[field] !== given[field]);
  if (changed) throw immutable(`worker.${pb.WorkerSchema.field[changed].name}`);
  return [create(pb.WorkerRelabelledSchema, { labels: given.labels })];
}

export function setCapacity(worker: pb.WorkerRecord, capacity: pb.WorkerResources): WorkerEvent[] {
  if (worker.capacity && equals(pb.WorkerResourcesSchema, worker.capacity, capacity)) return [];
  return [create(pb.WorkerCapacitySetSchema, { capacity })];
}

export function drain(worker: pb.WorkerRecord): WorkerEvent[] {
  return worker.state === pb.WorkerState.DRAINING ? [] : [create(pb.WorkerDrainedSchema)];
}

export function beginStopping(worker: pb.WorkerRecord | undefined, leaseId: string): WorkerEvent[] {
  return worker?.lease?.id === leaseId && !worker.stopping ? [create(pb.WorkerStoppingSchema)] : [];
}

export function endLease(
  worker: pb.WorkerRecord | undefined,
  command: { leaseId: string; cause: pb.WorkerLossCause },
): WorkerEvent[] {
  return worker?.lease?.id === command.leaseId ? endAnyLease(worker, command.cause) : [];
}

/** Keeps new actors away while the lease is taken back. */
export function beginDeleting(worker: pb.WorkerRecord, guards?: Guards): WorkerEvent[] {
  checkGuards(workerKind, worker, guards);
  return worker.lease ? drain(worker) : [];
}

/** The loss is recorded even without a lease, since actors may be paused on the worker's disk. */
export function deleteWorker(worker: pb.WorkerRecord, guards?: Guards): WorkerEvent[] {
  checkGuards(workerKind, worker, guards);
  return [
    ...drain(worker),
    create(pb.WorkerLostSchema, { leaseId: worker.lease?.id, cause: pb.WorkerLossCause.DELETED }),
    create(pb.WorkerDeletedSchema),
  ];
}

function endAnyLease({ lease }: pb.WorkerRecord, cause: pb.WorkerLossCause): WorkerEvent[] {
  return lease ? [create(pb.WorkerLostSchema, { leaseId: lease.id, cause })] : [];
}
