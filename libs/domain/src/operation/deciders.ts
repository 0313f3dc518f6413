import { create } from '@bufbuild/protobuf';
import { type Failure, TorporError } from '#errors';
import * as pb from '#protocol';
import { type OperationRecord, OperationState } from '#protocol';
import { checkNameIsFree, describe, preconditionFailed, recordFailure } from '../failures.js';
import { parseSelector } from '../fleet/selector.js';
import { type Identity, identityOf, present, refOf } from '../kind.js';
import {
  canariesWanted,
  isAtWork,
  isBeingUndone,
  type OperationEvent,
  operationKind,
  upgradeOf,
} from './operation-kind.js';
import { noProgress, type Result, withResult } from './progress.js';
import { concerns, type Templates, verdictOn } from './verdicts.js';

const defaultConcurrency = 8;
const defaultSoakSeconds = 10;
/** A batch is in each of the operation's messages, and is one piece of work for a consumer. */
const batchLimit = 100;
const batchRounds = 12;

export type StartCommand = {
  identity: Identity;
  spec: pb.OperationSpec;
  mandate: pb.Mandate;
  matched: number;
  templateUid?: string;
};

const invalid = (reason: string, message: string): TorporError =>
  new TorporError({ code: 'INVALID_ARGUMENT', reason, message });

/** Gives the spec with its defaults. */
export function checkedSpec(spec: pb.OperationSpec): pb.OperationSpec {
  if (spec.action.case === 'deleteStack') return spec;
  const { labelSelector, namePrefix, nameContains, states, template, worker } =
    spec.filter ?? create(pb.ActorFilterSchema);
  const narrows =
    parseSelector(labelSelector).length + states.length > 0 ||
    namePrefix ||
    nameContains ||
    template ||
    worker;
  const concurrency = spec.concurrency || defaultConcurrency;
  const upgrade = upgradeOf({ spec });
  if (!upgrade) {
    if (narrows || spec.all) return { ...spec, concurrency };
    throw invalid('EMPTY_FILTER', 'spec.filter: is empty. Say which actors you mean, or set spec.all.');
  }
  if (template)
    throw invalid('INVALID_REQUEST', 'spec.filter.template: must be empty, since `from` names it.');
  if (upgrade.haltAfterCanaries && upgrade.canaries === 0)
    throw invalid('INVALID_REQUEST', 'spec.upgrade.canaries: must be set, to halt after them.');
  const value = { ...upgrade, soakSeconds: upgrade.soakSeconds ?? defaultSoakSeconds };
  return { ...spec, concurrency, maxFailures: spec.maxFailures ?? 0, action: { case: 'upgrade', value } };
}

export function start(
  current: OperationRecord | undefined,
  { identity, ...command }: StartCommand,
): OperationEvent[] {
  checkNameIsFree(operationKind, current);
  return [create(pb.OperationStartedSchema, { metadata: identity, ...command })];
}

/** Ends a step: halts, finishes, or takes the next batch from the actors that follow its cursor. */
export function advance(
  operation: OperationRecord,
  { step, following, templates }: { step: number; following: pb.ActorRecord[]; templates: Templates },
): OperationEvent[] {
  if (operation.step !== step || !isAtWork(operation)) return [];
  if (operation.status?.state === OperationState.HALTING) return [create(pb.OperationHaltedSchema)];
  if (operation.batch.length > 0) return [];
  if (following.length === 0) return [create(pb.OperationFinishedSchema)];

  const { concurrency } = present(operation.spec);
  const canaries = canariesWanted(operation);
  const size =
    canaries > 0 ? Math.min(canaries, concurrency) : Math.min(batchLimit, concurrency * batchRounds);
  const taken = create(pb.OperationBatchTakenSchema, { passedOver: noProgress() });
  for (const actor of following) {
    if (taken.actors.length === size) break;
    taken.last = create(pb.ObjectRefSchema, refOf(actor.metadata));
    if (!concerns(operation, actor)) continue;
    const verdict = verdictOn(operation, actor, templates);
    if (verdict === 'due') taken.actors.push(memberOf(actor));
    else taken.passedOver = withResult(present(taken.passedOver), taken.last, verdict);
  }
  return [taken];
}

export const memberOf = (actor: pb.ActorRecord): pb.BatchMember =>
  create(pb.BatchMemberSchema, {
    ...identityOf(actor),
    awake: actor.state === pb.ActorState.RUNNING || actor.state === pb.ActorState.RESUMING,
    keptAwake: actor.keptAwake,
    epoch: actor.epoch,
  });

/** By uid. One that has left the batch has been counted, so a step that runs twice counts once. */
export function record(
  operation: OperationRecord,
  step: number,
  results: Map<string, Result>,
): OperationEvent[] {
  const members = operation.step === step ? operation.batch.filter(({ uid }) => results.has(uid)) : [];
  if (members.length === 0) return [];
  const progress = members.reduce(
    (sum, member) => withResult(sum, member, present(results.get(member.uid))),
    noProgress(),
  );
  const actorUids = members.map(({ uid }) => uid);
  const cause = causeToHalt(operation, progress);
  return [
    create(pb.OperationProgressedSchema, { actorUids, progress }),
    ...(cause ? requestHalt(operation, cause) : []),
  ];
}

/** Whether this many failures more would halt it. */
export function isHaltedBy(operation: OperationRecord, failed: number): boolean {
  if (failed === 0 || isBeingUndone(operation)) return false;
  const allowed = canariesWanted(operation) > 0 ? 0 : (operation.spec?.maxFailures ?? Infinity);
  return operation.recentFailures + failed > allowed;
}

function causeToHalt(
  operation: OperationRecord,
  { changed, failed }: pb.OperationProgress,
): Failure | undefined {
  const canaries = canariesWanted(operation);
  if (isHaltedBy(operation, failed)) {
    return canaries > 0
      ? haltBecause('CANARY_FAILED', 'A canary failed.')
      : haltBecause('TOO_MANY_FAILURES', `More than ${operation.spec?.maxFailures} of its actors failed.`);
  }
  const isTimeToLook = canaries > 0 && changed === canaries && upgradeOf(operation)?.haltAfterCanaries;
  return isTimeToLook ? haltBecause('CANARIES_PASSED', 'Its canaries are healthy.') : undefined;
}

export const haltBecause = (reason: string, message: string): Failure => ({
  code: 'ABORTED',
  reason,
  message,
});

export const requestHalt = ({ status }: OperationRecord, cause: Failure): OperationEvent[] =>
  status?.state === OperationState.RUNNING
    ? [create(pb.OperationHaltRequestedSchema, { halt: recordFailure(cause) })]
    : [];

export function goOn(operation: OperationRecord, mandate: pb.Mandate): OperationEvent[] {
  const state = operation.status?.state;
  if (state === OperationState.RUNNING) return [];
  if (state === OperationState.HALTED) return [create(pb.OperationContinuedSchema, { mandate })];
  throw wrongState('continue', operation);
}

export function undo(operation: OperationRecord, mandate: pb.Mandate): OperationEvent[] {
  if (!upgradeOf(operation))
    throw preconditionFailed(
      'NOT_AN_UPGRADE',
      `${cannot('undo', operation)}: only an upgrade can be undone.`,
    );
  if (isBeingUndone(operation) && operation.status?.state === OperationState.RUNNING) return [];
  if (isAtWork(operation)) throw wrongState('undo', operation);
  return [create(pb.OperationUndoStartedSchema, { mandate })];
}

export const discard = (): OperationEvent[] => [create(pb.OperationDeletedSchema)];

export function deleteOperation(operation: OperationRecord): OperationEvent[] {
  if (isAtWork(operation)) throw wrongState('delete', operation);
  return discard();
}

const cannot = (verb: string, operation: OperationRecord): string =>
  `Cannot ${verb} the ${describe(operationKind, identityOf(operation))}`;

const waysOut: Partial<Record<OperationState, string>> = {
  [OperationState.RUNNING]: 'Halt it first.',
  [OperationState.HALTING]: 'Wait until it is HALTED.',
  [OperationState.DONE]: 'Start another.',
};

function wrongState(verb: string, operation: OperationRecord): TorporError {
  const { state } = present(operation.status);
  return preconditionFailed(
    `OPERATION_${OperationState[state]}`,
    `${cannot(verb, operation)}: it is ${OperationState[state]}. ${waysOut[state]}`,
  );
}

const keptLimit = 100;
const unfinishedLimit = 20;

/** Of an atespace's operations, those that make way for one more: the oldest that are done, and upgrades last. */
export function makingWay(all: OperationRecord[]): OperationRecord[] {
  const done = all.filter(({ status }) => status?.state === OperationState.DONE);
  if (all.length - done.length >= unfinishedLimit) {
    throw new TorporError({
      code: 'RESOURCE_EXHAUSTED',
      reason: 'TOO_MANY_OPERATIONS',
      message: `${unfinishedLimit} operations are running or halted here. Wait for one, or delete one that is halted.`,
    });
  }
  const rank = (operation: OperationRecord): number => Number(upgradeOf(operation) !== undefined);
  const ended = ({ status }: OperationRecord): number => Number(status?.endTime?.seconds);
  return done
    .sort((one, other) => rank(one) - rank(other) || ended(one) - ended(other))
    .slice(0, Math.max(0, all.length + 1 - keptLimit));
}
