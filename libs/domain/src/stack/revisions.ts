import { clone, equals, toJsonString } from '@bufbuild/protobuf';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import { describe } from '../failures.js';
import { sameLabels } from '../fleet/labels.js';
import { identityOf, present } from '../kind.js';
import { isUnderWay, presentRevision, presentSpec, stackKind } from './stack-kind.js';

/** What a revision would hold. */
export type Proposal = Pick<pb.StackRevision, 'templateUids' | 'cause' | 'pace'> & { spec: pb.Stack };

const keptRevisions = 10;
/** They are in each of the stack's messages. */
const keptCharacters = 192 * 1024;

export function isPresentRevision(stack: pb.StackRecord, { spec, templateUids }: Proposal): boolean {
  const revision = presentRevision(stack);
  return (
    equals(pb.StackSchema, present(revision.spec), spec) && sameLabels(revision.templateUids, templateUids)
  );
}

/** Of revisions that are newest first. The last two always stay, so that the present one can be undone. */
export function oldestKept(revisions: pb.StackRevision[]): number {
  let characters = 0;
  const kept = revisions.slice(0, keptRevisions).filter((revision, index) => {
    characters += toJsonString(pb.StackRevisionSchema, revision).length;
    return index < 2 || characters <= keptCharacters;
  });
  return present(kept.at(-1)).number;
}

/** 0 means the one before the present. */
export function rolledBack(stack: pb.StackRecord, number: number): Proposal {
  const { revisions } = stack;
  const found = number ? revisions.find((each) => each.number === number) : revisions[1];
  if (found)
    return { spec: present(found.spec), templateUids: found.templateUids, cause: `undo to ${found.number}` };
  throw new TorporError({
    code: 'NOT_FOUND',
    reason: 'NO_SUCH_REVISION',
    message:
      `The ${describe(stackKind, identityOf(stack))} has no ${number ? `revision ${number}` : 'earlier revision'}. ` +
      `It keeps ${revisions.map((each) => each.number).join(', ')}.`,
  });
}

/** A role's minimum comes down with it. */
export function scaled(stack: pb.StackRecord, { target, replicas, pace }: pb.ScaleStackRequest): Proposal {
  const spec = clone(pb.StackSchema, presentSpec(stack));
  const targets = [...spec.scalingGroups, ...spec.roles];
  const scalable = target ? targets.find(({ name }) => name === target) : spec;
  if (!scalable) {
    throw new TorporError({
      code: 'NOT_FOUND',
      reason: 'NO_SUCH_ROLE',
      message:
        `The ${describe(stackKind, identityOf(stack))} has no role or scaling group "${target}". ` +
        `It has ${targets.map(({ name }) => name).join(', ')}.`,
    });
  }
  const group = spec.scalingGroups.find(({ roles }) => roles.includes(target));
  if (group) {
    throw new TorporError({
      code: 'FAILED_PRECONDITION',
      reason: 'ROLE_IN_GROUP',
      message: `The role "${target}" grows in ratio with others. Scale its group "${group.name}", or apply another ratio.`,
    });
  }
  scalable.replicas = replicas;
  if (scalable.$typeName === 'torpor.v1.StackRole' && scalable.minAvailable)
    scalable.minAvailable = Math.min(scalable.minAvailable, present(replicas));
  const cause = `scale ${target || 'the stack'} to ${replicas}`;
  return { spec, templateUids: presentRevision(stack).templateUids, cause, pace };
}

/** The earlier specs whose members may still be there, since the present revision has not come to its deletions. */
export function outgoingSpecs(stack: pb.StackRecord): pb.Stack[] {
  const { phase, rolledOutRevision } = present(stack.status);
  if (!rolledOutRevision || !(isUnderWay(stack) || phase === pb.StackPhase.HALTED)) return [];
  return stack.revisions
    .slice(1)
    .flatMap(({ number, spec }) => (number >= rolledOutRevision ? present(spec) : []));
}
