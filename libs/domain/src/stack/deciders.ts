import { create } from '@bufbuild/protobuf';
import type { Timestamp } from '@bufbuild/protobuf/wkt';
import type { Failure, TorporError } from '#errors';
import * as pb from '#protocol';
import { StackPhase, type StackRecord } from '#protocol';
import { checkNameIsFree, describe, preconditionFailed, recordFailure } from '../failures.js';
import { type Identity, identityOf, present } from '../kind.js';
import type { Round } from './evaluation.js';
import { withoutGrowth } from './growth.js';
import { type Step, stepView } from './plan.js';
import { isPresentRevision, oldestKept, type Proposal } from './revisions.js';
import { isRolledOut, presentRevision, presentSpec, type StackEvent, stackKind } from './stack-kind.js';

export type Revising = { proposal: Proposal; mandate: pb.Mandate; time: Timestamp };

/** What became of a round's steps. A `failure` is tried again. */
export type Outcome = { taken: Step[]; failure?: Failure; halt?: Failure };

const attemptLimit = 4;

const revisionOf = (number: number, { proposal, mandate, time }: Revising): pb.StackRevision =>
  create(pb.StackRevisionSchema, { ...proposal, number, principal: mandate.principal, createTime: time });

export const isDeleting = ({ status }: StackRecord): boolean => status?.phase === StackPhase.DELETING;

export function checkNotDeleting(stack: StackRecord): void {
  if (!isDeleting(stack)) return;
  throw preconditionFailed(
    'STACK_DELETING',
    `The ${describe(stackKind, identityOf(stack))} is being deleted. If that has halted, delete it again.`,
  );
}

/** For a resource that is being made for it. `stack` is undefined if it is gone. */
export const refusalOfPart = (stack: StackRecord | undefined): TorporError | undefined =>
  stack && !isDeleting(stack)
    ? undefined
    : preconditionFailed('STACK_DELETING', 'The stack that it was for has been deleted meanwhile.');

export function reserve(
  current: StackRecord | undefined,
  identity: Identity,
  command: Revising,
): StackEvent[] {
  checkNameIsFree(stackKind, current);
  const { mandate } = command;
  return [create(pb.StackReservedSchema, { metadata: identity, revision: revisionOf(1, command), mandate })];
}

export function settle(stack: StackRecord, refusal: Failure | undefined): StackEvent[] {
  if (!stack.pending) return [];
  if (refusal) return [create(pb.StackCreationUndoneSchema, { failure: recordFailure(refusal) })];
  return [create(pb.StackCreatedSchema), create(pb.StackEvaluationStartedSchema)];
}

export function revise(stack: StackRecord, command: Revising): StackEvent[] {
  checkNotDeleting(stack);
  if (isPresentRevision(stack, command.proposal)) return [];
  const revision = revisionOf(presentRevision(stack).number + 1, command);
  const oldestRevision = oldestKept([revision, ...stack.revisions]);
  return [
    create(pb.StackRevisedSchema, { revision, mandate: command.mandate, oldestRevision }),
    ...requestEvaluation(stack),
  ];
}

export function goOn(stack: StackRecord, mandate: pb.Mandate): StackEvent[] {
  checkNotDeleting(stack);
  return [create(pb.StackContinuedSchema, { mandate }), ...requestEvaluation(stack)];
}

/** At most one evaluation is under way, and any number of requests meanwhile make one more. */
export function requestEvaluation(stack: StackRecord): StackEvent[] {
  if (stack.pending || stack.stale || isDeleting(stack)) return [];
  return [create(stack.evaluating ? pb.StackEvaluationRequestedSchema : pb.StackEvaluationStartedSchema)];
}

export const isEvaluating = (stack: StackRecord | undefined, seen: StackRecord): stack is StackRecord =>
  stack?.evaluating === true && stack.evaluation === seen.evaluation;

/** Whether nobody has revised, continued or deleted it since an evaluation saw it. */
export const hasSameOrders = (stack: StackRecord, seen: StackRecord): boolean =>
  stack.status?.revision === seen.status?.revision && stack.status?.phase === seen.status?.phase;

export function beginSteps(
  stack: StackRecord,
  seen: StackRecord,
  { replacements, recoveries, roles }: Round,
): StackEvent[] {
  if (!isEvaluating(stack, seen) || !hasSameOrders(stack, seen)) return [];
  return [
    ...(replacements ? [create(pb.StackReplacementsStartedSchema, { replacements, roles })] : []),
    ...(recoveries ? [create(pb.StackRecoveriesStartedSchema, { recoveries })] : []),
  ];
}

export function endEvaluation(
  stack: StackRecord,
  seen: StackRecord,
  round: Round,
  outcome: Outcome,
): StackEvent[] {
  if (!isEvaluating(stack, seen)) return [];
  const steps = outcome.taken.map(stepView);
  const another = create(pb.StackEvaluationStartedSchema);
  if (!hasSameOrders(stack, seen)) {
    const { phase, message, roles } = present(stack.status);
    return [
      create(pb.StackEvaluatedSchema, { phase, message, roles, steps }),
      ...(isDeleting(stack) ? [] : [another]),
    ];
  }
  const { phase, roles } = round;
  const { failure } = outcome;
  const refused = round.steps.filter((step) => !outcome.taken.includes(step));
  // Or else anyone who can send it requests could halt it.
  if (failure?.code === 'RESOURCE_EXHAUSTED' && refused.every((step) => round.growth?.includes(step))) {
    const message = `${failure.message} It grows no further for now.`;
    return [
      create(pb.StackEvaluatedSchema, { phase, message, roles, steps }),
      ...withoutGrowth(stack, refused),
      another,
    ];
  }
  const halt = round.halt ?? outcome.halt ?? (stack.failures + 1 >= attemptLimit ? failure : undefined);
  const wasHalted = phase === StackPhase.HALTED;
  const message = failure && !wasHalted ? `${failure.message} It is tried again.` : round.message;
  const hasMore = round.steps.length > 0 || round.waitUntilMs !== undefined || halt !== undefined;
  const isNews = phase === StackPhase.READY && !isRolledOut(stack);
  return [
    create(pb.StackEvaluatedSchema, {
      phase,
      message,
      roles,
      steps,
      failure: failure && recordFailure(failure),
    }),
    ...(halt && !wasHalted ? [create(pb.StackHaltedSchema, { halt: recordFailure(halt) })] : []),
    ...(isNews ? [create(pb.StackRolledOutSchema, { revision: presentRevision(stack).number })] : []),
    // A halted one that cannot even recover a member has nothing left to try.
    ...(stack.stale || (hasMore && !(wasHalted && halt)) ? [another] : []),
  ];
}

/** `others` are stacks of its atespace. */
export function startDeletion(
  stack: StackRecord,
  others: StackRecord[],
  { force = false } = {},
): StackEvent[] {
  const forcing = force && presentSpec(stack).blueprint ? [create(pb.StackDeletionForcedSchema)] : [];
  if (isDeleting(stack)) return forcing;
  const identity = identityOf(stack);
  const dependents = others.filter((other) => presentSpec(other).dependsOn.includes(identity.name));
  if (dependents.length === 0) return [...forcing, create(pb.StackDeletionStartedSchema)];
  const names = dependents.slice(0, 20).map((other) => identityOf(other).name);
  throw preconditionFailed(
    'STACK_HAS_DEPENDENTS',
    `Cannot delete the ${describe(stackKind, identity)}: other stacks depend on it (${names.join(', ')}). Delete those first.`,
  );
}

export const discard = (): StackEvent[] => [create(pb.StackDeletedSchema)];
