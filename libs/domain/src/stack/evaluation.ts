import { timestampMs } from '@bufbuild/protobuf/wkt';
import type { Failure } from '#errors';
import type * as pb from '#protocol';
import { type ActorRecord, ActorState, StackAction, StackPhase, type StackRecord } from '#protocol';
import { identityOf, present } from '../kind.js';
import { growthAmong } from './growth.js';
import { hasTemplateOf, memberPart } from './parts/index.js';
import {
  type Desired,
  describeFaults,
  firstWave,
  type Observed,
  type Plan,
  planStack,
  type Step,
} from './plan.js';
import { recoveryOf } from './recoveries.js';
import { nextReplacements } from './rolling.js';
import { isAvailable, membersOf, roleStatuses, type Seat, seatsOf, shortfallsOf } from './roster.js';
import { isRolledOut, presentRevision, presentSpec } from './stack-kind.js';

/** What one evaluation is to do. With neither steps nor a time to wait for, the stack rests. */
export type Round = {
  phase: StackPhase;
  message: string;
  roles: pb.RoleStatus[];
  steps: Step[];
  /** To be recorded before the steps are taken. */
  replacements?: pb.MemberReplacement[];
  recoveries?: pb.MemberRecovery[];
  /** Those of the steps that are given up if a quota refuses them. */
  growth?: Step[];
  waitUntilMs?: number;
  halt?: Failure;
};

type Circumstances = {
  nowMs: number;
  /** The stacks that it depends on and that are not READY. */
  unready: string[];
  /** In place of the whole plan, if some steps are held back. */
  plan?: Plan;
};

type Taken = Required<Seat>;
type Move = Partial<Omit<Round, 'roles'>>;

const retryDelayMs = 500;
const longestRetryDelayMs = 8000;
const repeatLimit = 8;
const namesShown = 5;

const listed = (names: string[]): string =>
  names.slice(0, namesShown).join(', ') +
  (names.length > namesShown ? ` and ${names.length - namesShown} more` : '');

const namesOf = (seats: Seat[]): string => listed(seats.map(({ wanted }) => wanted.name));

const stepFor = (action: StackAction, { wanted, actor }: Taken): Step => ({
  ...{ action, part: memberPart, name: wanted.name, changes: [], loss: '', stage: 0 },
  wanted,
  found: actor,
});

const halted = (reason: string, message: string): Move => ({
  halt: { code: 'FAILED_PRECONDITION', reason, message },
});

/** A round that takes no step, and leaves the phase as it is. */
export function idleRound({ status }: StackRecord, roles = present(status).roles): Round {
  const { phase, message } = present(status);
  return { phase, message, roles, steps: [] };
}

/** Picks the next steps from the plan: few enough, and only when the members are well enough for them. */
export function nextRound(
  stack: StackRecord,
  desired: Desired,
  observed: Observed,
  { plan, nowMs, unready }: Circumstances,
): Round {
  const { phase, message } = present(stack.status);
  const { steps, faults } = plan ?? planStack(desired, observed);
  const seats = seatsOf(desired, observed);
  const taken = seats.filter((seat): seat is Taken => seat.actor !== undefined);
  const isHeldBack = phase === StackPhase.HALTED || (phase === StackPhase.WAITING && unready.length > 0);
  const round = (move: Move): Round => ({
    phase: isHeldBack ? phase : StackPhase.PROGRESSING,
    message: phase === StackPhase.HALTED ? message : '',
    roles: roleStatuses(presentSpec(stack), seats, membersOf(desired, observed), steps),
    steps: [],
    ...move,
  });

  const retryMs =
    stack.failureTime &&
    timestampMs(stack.failureTime) + Math.min(longestRetryDelayMs, retryDelayMs * 2 ** stack.failures);
  if (retryMs && nowMs < retryMs) return round({ message, waitUntilMs: retryMs });

  const interrupted = taken.filter(({ actor }) => replacementOf(stack, actor));
  if (interrupted.length > 0)
    return round({ steps: interrupted.map((seat) => stepFor(StackAction.REPLACE, seat)) });

  const crashed = taken.filter(({ actor }) => actor.state === ActorState.CRASHED);
  const recoverable = crashed.flatMap((seat) => {
    const next = recoveryOf(stack, seat.actor);
    return next ? { ...next, seat } : [];
  });
  const due = recoverable.filter(({ dueMs }) => dueMs <= nowMs);
  if (due.length > 0) {
    const recoveries = due.map(({ recovery }) => recovery);
    return round({ steps: due.map(({ seat }) => stepFor(StackAction.RECOVER, seat)), recoveries });
  }
  const waitUntilMs = recoverable.length > 0 ? Math.min(...recoverable.map(({ dueMs }) => dueMs)) : undefined;
  const lost = crashed.filter((seat) => !recoverable.some((each) => each.seat === seat));
  const recovering = {
    message: `About to recover ${namesOf(recoverable.map(({ seat }) => seat))}.`,
    waitUntilMs,
  };

  if (phase === StackPhase.HALTED) return round({ waitUntilMs });
  if (isHeldBack) return round({ message: `Waiting for ${listed(unready)} to be READY.`, waitUntilMs });
  if (faults[0]) return round(halted(faults[0].reason, `${describeFaults(faults)}.`));
  const [first] = steps;
  if (!first) return round(waitUntilMs ? recovering : restOf(stack, seats, lost));
  if (stack.repeats >= repeatLimit) return round(halted('NOT_SETTLING', describeRepeat(first)));
  if (first.action !== StackAction.REPLACE) {
    const move = paced(stack, firstWave(steps), nowMs, waitUntilMs);
    return round({ ...move, growth: growthAmong(stack, move.steps ?? [], seats) });
  }

  const wave = steps.filter(({ stage }) => stage === first.stage);
  const hasNewTemplate = ({ wanted, actor }: Taken): boolean =>
    !isRolledOut(stack) &&
    hasTemplateOf(wanted.body, actor) &&
    wave.some((step) => step.wanted?.place.role === wanted.place.role);
  const lostOnNew = lost.filter(hasNewTemplate);
  if (lostOnNew.length > 0)
    return round(halted('MEMBER_LOST', `${describeLost(lostOnNew)} So no other member gets that template.`));
  return round(
    crashed.some(hasNewTemplate) ? recovering : nextReplacements(stack, wave, seats, { ...observed, nowMs }),
  );
}

export const replacementOf = (
  { replacements }: StackRecord,
  actor: ActorRecord,
): pb.MemberReplacement | undefined =>
  replacements.find(({ member }) => member?.uid === identityOf(actor).uid);

const describeRepeat = ({ part, name }: Step): string =>
  `The ${part.kind.name} "${name}" is not as declared, however often that is repaired. Stop whatever else changes it.`;

const describeLost = (lost: Taken[]): string =>
  `Crashed, and not recovered: ${namesOf(lost)}. ${lost[0]?.actor.crash?.message.slice(0, 500) ?? ''}`.trim();

function restOf(stack: StackRecord, seats: Seat[], lost: Taken[]): Move {
  const spec = presentSpec(stack);
  const [shortfall] = shortfallsOf(spec, spec.roles, seats.filter(isAvailable));
  const message = lost.length > 0 ? describeLost(lost) : '';
  return shortfall
    ? { phase: StackPhase.DEGRADED, message: `Of available members, ${shortfall}. ${message}` }
    : { phase: StackPhase.READY, message };
}

function paced(stack: StackRecord, wave: Step[], nowMs: number, otherMs = Infinity): Move {
  const { pace } = presentRevision(stack);
  const scales = wave[0]?.part === memberPart && wave[0].action !== StackAction.UPDATE;
  if (!pace || !scales || isRolledOut(stack)) return { steps: wave };
  const nextMs = stack.scaleTime ? timestampMs(stack.scaleTime) + pace.intervalSeconds * 1000 : 0;
  if (nowMs >= nextMs) return { steps: wave.slice(0, pace.step) };
  return { message: 'Waiting for the next step.', waitUntilMs: Math.min(nextMs, otherMs) };
}
