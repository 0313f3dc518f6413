import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { StackAction } from '#protocol';
import { type Identity, identityOf, present } from '../kind.js';
import { depthsOfRoles, upTo } from './layout.js';
import type { Ownable } from './links.js';
import {
  type Copy,
  type Fault,
  type Part,
  type Surroundings,
  stackParts,
  type Wanted,
} from './parts/index.js';
import { existingSpec } from './scales.js';

export type Desired = {
  stack: Identity;
  wanted: ReadonlyMap<Part, Wanted[]>;
  /** Also of roles that have left, so that their members go in order. */
  depths: ReadonlyMap<string, number>;
};

export type Observed = Surroundings & {
  /** By name: all that the stack owns, and whatever else has a name that it wants. */
  found: ReadonlyMap<Part, ReadonlyMap<string, Ownable>>;
};

/** A CREATE that has `found` deletes that first. */
export type Step<Body = unknown, State = Ownable> = {
  action: StackAction;
  part: Part;
  name: string;
  changes: string[];
  loss: string;
  /** Steps of one stage may be taken at once, when those of all lower stages have been. */
  stage: number;
  wanted?: Wanted<Body>;
  found?: State;
};

/** With a fault, none of the steps is to be taken. */
export type Plan = { steps: Step[]; faults: Fault[] };

export const wantedBy = (revision: Omit<Copy, 'replica'>): Map<Part, Wanted[]> =>
  new Map(
    stackParts.map((part) => [
      part,
      upTo(present(revision.spec.replicas)).flatMap((replica) => part.wantedIn({ ...revision, replica })),
    ]),
  );

/** One that is being deleted wants nothing. */
export function desiredOf(record: pb.StackRecord): Desired {
  const stack = identityOf(record);
  const { templateUids } = present(record.revisions[0]);
  const isLeaving = record.status?.phase === pb.StackPhase.DELETING;
  return {
    stack,
    wanted: isLeaving ? new Map() : wantedBy({ stack, spec: existingSpec(record), templateUids }),
    depths: new Map(record.revisions.toReversed().flatMap((each) => [...depthsOfRoles(present(each.spec))])),
  };
}

export const isOwnedBy = ({ uid }: Identity, { stack }: Ownable): boolean => stack?.uid === uid;

const actionOrder = [StackAction.REPLACE, StackAction.UPDATE, StackAction.CREATE];
const stagesOfKind = 1000;

/** Deletions come last, so that nothing is lost to a revision that halts, and members keep what they still use. */
function stageOf(action: StackAction, part: Part, depth = 0): number {
  const rank = stackParts.indexOf(part) * stagesOfKind + depth * actionOrder.length;
  return action === StackAction.DELETE
    ? 2 * stackParts.length * stagesOfKind - rank
    : rank + actionOrder.indexOf(action);
}

type Draft = Omit<Step, 'stage'>;

function stepToward(part: Part, wanted: Wanted, found: Ownable | undefined): Draft | undefined {
  const { name } = wanted;
  if (!found) return { action: StackAction.CREATE, part, name, changes: [], loss: '', wanted };
  const { changes, by = 'updating', loss = '' } = part.compare(wanted.body, found);
  const { UPDATE, REPLACE, CREATE } = StackAction;
  const action = { updating: UPDATE, replacing: REPLACE, remaking: CREATE }[by];
  return changes.length > 0 ? { action, part, name, changes, loss, wanted, found } : undefined;
}

function nameTaken({ kind }: Part, { name, path }: Wanted, { stack }: Ownable): Fault {
  const whose = stack ? `belongs to another stack, "${stack.name}"` : "exists, and is not this stack's";
  const cause = `the ${kind.name} "${name}" ${whose}. Delete it, or choose another name`;
  return { path: `${path}.name`, reason: 'NAME_TAKEN', cause };
}

/** The steps from what is to what is wanted, in order. None touches what the stack does not own. */
export function planStack({ stack, wanted, depths }: Desired, observed: Observed): Plan {
  const drafts: Draft[] = [];
  const faults: Fault[] = [];
  for (const part of stackParts) {
    const unwanted = new Map(observed.found.get(part));
    for (const each of wanted.get(part) ?? []) {
      const found = unwanted.get(each.name);
      unwanted.delete(each.name);
      if (found && !isOwnedBy(stack, found)) {
        faults.push(nameTaken(part, each, found));
        continue;
      }
      const [draft, fault] = [stepToward(part, each, found), part.faultOf?.(each, found, observed)];
      if (draft) drafts.push(draft);
      // The members of a role share their faults.
      if (fault && !faults.some(({ path }) => path === fault.path)) faults.push(fault);
    }
    const last = (found: Ownable): number => (found.stack?.replica ?? 0) * 1000 + (found.stack?.index ?? 0);
    for (const [name, found] of [...unwanted].sort(([, one], [, other]) => last(other) - last(one))) {
      if (isOwnedBy(stack, found))
        drafts.push({
          action: StackAction.DELETE,
          part,
          name,
          changes: [],
          loss: part.lossOf?.(found) ?? '',
          found,
        });
    }
  }
  const steps = drafts.map((draft) => {
    const role = draft.wanted?.place.role ?? draft.found?.stack?.role ?? '';
    return { ...draft, stage: stageOf(draft.action, draft.part, depths.get(role)) };
  });
  return { steps: steps.sort((one, other) => one.stage - other.stage), faults };
}

/** Each round's steps are in one message of the log. */
const waveLimit = 32;

export const firstWave = (steps: Step[]): Step[] =>
  steps.filter(({ stage }) => stage === steps[0]?.stage).slice(0, waveLimit);

export const stepView = ({ action, part, name, changes, loss }: Step): pb.StackStep =>
  create(pb.StackStepSchema, { action, kind: part.kind.name, name, changes, loss });

export const planView = ({ steps }: Plan): pb.StackPlan =>
  create(pb.StackPlanSchema, { steps: steps.map(stepView) });

const faultsShown = 20;

export const describeFaults = (faults: Fault[]): string =>
  [
    ...faults.slice(0, faultsShown).map(({ path, cause }) => `stack.${path}: ${cause}`),
    ...(faults.length > faultsShown ? ['and more'] : []),
  ].join('; ');
