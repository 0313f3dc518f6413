import { create } from '@bufbuild/protobuf';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import { startPlanOf } from './start-plan.js';

/** The connections that the actor's next wake takes up: none, unless it restores the very memory that has their ends. */
export function keptConnectionsOf(actor: pb.ActorRecord): pb.KeptConnections | undefined {
  const kept = actor.keptConnections;
  const memory = kept && startPlanOf(actor).memory;
  return memory && (memory.captureId || memory.snapshotId) === kept.savedAs ? kept : undefined;
}

/** The worker that holds the sleeper's outbound connections, and alone can hand it their answers. */
export function answersComeTo(actor: pb.ActorRecord): string | undefined {
  const kept = keptConnectionsOf(actor);
  return kept?.outbound ? kept.worker : undefined;
}

/** Whether that epoch runs on the worker, or has fallen asleep there with connections that still count. */
export function hasConnectionsOn(actor: pb.ActorRecord, worker: string, epoch: number): boolean {
  const [{ placement }, kept] = [actor, keptConnectionsOf(actor)];
  return (
    (placement?.epoch === epoch && placement.assignment?.worker?.name === worker) ||
    (kept?.epoch === epoch && kept.worker === worker)
  );
}

export function keptBy(
  actor: pb.ActorRecord,
  capture: pb.LocalCapture | undefined,
): pb.KeptConnections | undefined {
  if (!capture?.keepsConnections) return undefined;
  const { id, worker, keepsOutbound: outbound } = capture;
  return create(pb.KeptConnectionsSchema, {
    captureId: id,
    savedAs: id,
    epoch: actor.epoch,
    worker,
    outbound,
  });
}

export const connectionGone = (): TorporError =>
  new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'CONNECTION_GONE',
    message: 'The actor no longer has the connection that it fell asleep with. Connect again.',
  });
