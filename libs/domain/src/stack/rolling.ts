import { create } from '@bufbuild/protobuf';
import { timestampMs } from '@bufbuild/protobuf/wkt';
import * as pb from '#protocol';
import { type ActorRecord, ActorState, type StackRecord } from '#protocol';
import { formatRef, present } from '../kind.js';
import { memberOf } from '../operation/deciders.js';
import { isBuildOver } from '../template/golden.js';
import { configOfMember, hasTemplateOf, type Member, type Surroundings } from './parts/index.js';
import type { Step } from './plan.js';
import type { Seat } from './roster.js';
import { presentRevision, presentSpec } from './stack-kind.js';

type Replacing = Required<Step<Member, ActorRecord>>;

export type Roll =
  { steps: Step[]; replacements: pb.MemberReplacement[] } | { message: string; waitUntilMs: number };

const goldenWaitMs = 2 * 60_000;
const shortestPollMs = 500;

const roleOf = ({ wanted }: Pick<Seat, 'wanted'>): string | undefined => wanted.place.role;

/** The crashed have nothing to lose, and the awake must boot anyway. Either shows whether the template works. */
const urgencyOf = ({ found }: Replacing): number =>
  found.state === ActorState.CRASHED ? 2 : Number(memberOf(found).awake);

/**
 * Picks the members to replace next. A role's template is proved before its sleepers get it: by a member that boots
 * on it, or else by its golden build.
 */
export function nextReplacements(
  stack: StackRecord,
  wave: Step[],
  seats: Seat[],
  { templates, nowMs }: Surroundings & { nowMs: number },
): Roll {
  const { maxUnavailable, canary } = present(presentSpec(stack).rollout);
  const templateOf = ({ wanted }: Replacing): pb.TemplateRecord =>
    present(templates.get(wanted.body.template.uid));
  const ordered = (wave as Replacing[]).toSorted((one, other) => urgencyOf(other) - urgencyOf(one));
  const proved = new Set(
    seats.filter(({ wanted, actor }) => actor && hasTemplateOf(wanted.body, actor)).map(roleOf),
  );
  const firsts = [...new Set(ordered.map(roleOf))]
    .filter((role) => !proved.has(role))
    .map((role) => present(ordered.find((step) => roleOf(step) === role)));

  const mustBoot = (step: Replacing): boolean => canary || urgencyOf(step) > 0;
  const unbuilt = firsts.find((step) => !mustBoot(step) && !isBuildOver(templateOf(step)));
  const waitedMs = nowMs - timestampMs(present(presentRevision(stack).createTime));
  if (unbuilt && waitedMs < goldenWaitMs) {
    return {
      message: `Waiting for the golden snapshot of "${formatRef(unbuilt.wanted.body.template)}".`,
      waitUntilMs: nowMs + Math.max(shortestPollMs, waitedMs / 4),
    };
  }

  // A golden build has none of a role's settings, so its failure alone does not condemn the template.
  const provers = firsts.filter((step) => mustBoot(step) || !templateOf(step).golden?.goldenTag);
  const proves = (step: Replacing): boolean => urgencyOf(step) > 0 || provers.includes(step);
  const steps = ordered
    .filter((step) => proves(step) || !provers.some((prover) => roleOf(prover) === roleOf(step)))
    .slice(0, maxUnavailable);
  const replacements = steps.map((step) => {
    const { settings, egress } = configOfMember(step.found);
    return create(pb.MemberReplacementSchema, {
      member: memberOf(step.found),
      settings,
      egress,
      proves: proves(step),
    });
  });
  return { steps, replacements };
}
