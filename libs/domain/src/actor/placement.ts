import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { present } from '../kind.js';
import { startPlanOf } from './start-plan.js';

/** Amounts of CPU and memory. Zero stands for one that is not stated. */
export type Booking = { cpuMillis: number; memoryBytes: number };

export function bookingOf(resources: pb.Resources | undefined): Booking {
  const quantity = (name: string): string =>
    resources?.limits.find((limit) => limit.name === name)?.quantity ?? '0';
  return { cpuMillis: pb.cpuMillis(quantity('cpu')), memoryBytes: pb.memoryBytes(quantity('memory')) };
}

export function resourcesOf({ cpuMillis, memoryBytes }: Booking): pb.Resources | undefined {
  const units = ['', 'Ki', 'Mi', 'Gi', 'Ti'];
  const power = units.findLastIndex((_, index) => memoryBytes % 1024 ** index === 0);
  const cpu = { name: 'cpu', quantity: cpuMillis % 1000 ? `${cpuMillis}m` : `${cpuMillis / 1000}` };
  const memory = { name: 'memory', quantity: `${memoryBytes / 1024 ** power}${units[power]}` };
  const limits = [...(cpuMillis ? [cpu] : []), ...(memoryBytes ? [memory] : [])];
  return limits.length > 0 ? create(pb.ResourcesSchema, { limits }) : undefined;
}

/** As workers spell it. */
export const sandboxClassOf = ({ sandboxConfig }: pb.ActorTemplate): string =>
  pb.SandboxClass[present(sandboxConfig).sandboxClass].toLowerCase();

/** What a worker must offer to run the actor. */
export function requirementsOf(actor: pb.ActorRecord): pb.Requirements {
  const template = present(actor.template);
  const memoryId = startPlanOf(actor).memory?.snapshotId;
  const memory = [actor.snapshot, actor.golden].find((snapshot) => snapshot && snapshot.id === memoryId);
  return create(pb.RequirementsSchema, {
    sandboxClass: sandboxClassOf(template),
    selectors: [template.workerSelector, actor.workerSelector].filter((selector) => selector !== undefined),
    ...bookingOf(template.resources),
    worker: actor.capture?.worker,
    cpuProfile: memory?.cpuProfile,
    unfitCpus: memory && actor.unfitCpus,
  });
}

/** Refusals of a start that lie with one worker, and say nothing about the others. */
const workerBoundReasons = [
  'DISK_FULL',
  'DISK_FAILED',
  'INCOMPATIBLE_CPU',
  'SNAPSHOT_TOO_NEW',
  'CHECKPOINT_TOO_NEW',
];

/** Why its last worker could not start it, if another might. */
export function refusalByLastWorker({ outcome }: pb.ActorRecord): pb.OperationFailure | undefined {
  return workerBoundReasons.includes(outcome?.failure?.reason ?? '') ? outcome?.failure : undefined;
}

/** The worker that runs the actor or has its capture. */
export const holderOf = (actor: pb.ActorRecord): string | undefined =>
  actor.placement?.assignment?.worker?.name ?? actor.capture?.worker;
