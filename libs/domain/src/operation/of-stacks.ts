import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type OperationRecord, OperationState } from '#protocol';
import { identityOf, present, refOf } from '../kind.js';
import { isAtWork, type OperationEvent } from './operation-kind.js';

/** Ends a step of a stack's deletion, with what the stack's service said of it if it was asked. */
export function advanceTeardown(
  operation: OperationRecord,
  step: number,
  report: pb.TearDownStackResponse | undefined,
): OperationEvent[] {
  if (operation.step !== step || !isAtWork(operation)) return [];
  const { matched, progress, state } = present(operation.status);
  const changed = report ? matched - report.remaining - present(progress).changed : 0;
  const progressed = changed > 0 ? [create(pb.OperationProgressedSchema, { progress: { changed } })] : [];
  const halted = create(pb.OperationHaltedSchema);
  if (report?.gone) return [...progressed, create(pb.OperationFinishedSchema)];
  if (state === OperationState.HALTING) return [...progressed, halted];
  if (report?.failure)
    return [...progressed, create(pb.OperationHaltRequestedSchema, { halt: report.failure }), halted];
  return [...progressed, create(pb.OperationBatchTakenSchema, { passedOver: {} })];
}

/** A member is replaced as by an upgrade of it alone. That is never stored, and is the same for a whole revision. */
export function upgradeOfMember(
  actor: pb.ActorRecord,
  { template, revision, soakSeconds, replacement }: pb.ReplaceMemberRequest,
  principal: string,
): OperationRecord {
  const { name, uid } = present(actor.stack);
  const upgrade = {
    from: refOf(actor.template?.metadata),
    to: refOf(template),
    canaries: replacement?.proves ? 1 : 0,
    soakSeconds,
  };
  return create(pb.OperationRecordSchema, {
    metadata: { ...identityOf(actor), name: `revision ${revision} of ${name}`, uid: `${uid}/${revision}` },
    spec: { action: { case: 'upgrade', value: upgrade } },
    status: {},
    mandate: { principal },
    templateUid: template?.uid,
    // It tells a rewind from that of an earlier try.
    step: Number(actor.metadata?.version),
  });
}
