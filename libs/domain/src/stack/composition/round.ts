import type * as pb from '#protocol';
import { ActorState, StackAction, StackPhase } from '#protocol';
import { recordedError } from '../../failures.js';
import { present } from '../../kind.js';
import { nextRound, type Round } from '../evaluation.js';
import type { Step } from '../plan.js';
import { membersOf, roleStatuses } from '../roster.js';
import { type HookStep, isHookStep, isStartStep, restoringSteps, startSteps } from './hooks.js';
import { composedPlan, holdsOn, idOfStep, isConnectionStep, isDeletion } from './plan.js';
import { protectorsOf } from './protection.js';
import type { Scene } from './scene.js';
import { nextTryMs } from './state.js';

export type Moment = Omit<Parameters<typeof nextRound>[3], 'plan'>;

/** It has steps or hooks to take, and never both. */
export type ComposedRound = Round & { hooks: HookStep[] };

export const hooksOfRound = 8;
const waitsShown = 3;

function describeWaits(scene: Scene, held: Step[]): string {
  const waits = held.flatMap((step) => {
    const holds = holdsOn(scene, step);
    return holds.length > 0
      ? `${idOfStep(scene, step)} waits for ${holds.slice(0, waitsShown).join(', ')}`
      : [];
  });
  const distinct = [...new Set(waits)];
  if (distinct.length === 0) return 'Waiting for its connection details.';
  return `${distinct.slice(0, waitsShown).join('; ')}${distinct.length > waitsShown ? '; and more' : ''}.`;
}

/** The steps of operators that may go now, the hooks that may, and the steps that are held back. */
function sortOut(scene: Scene): { free: Step[]; hooks: HookStep[]; held: Step[] } {
  const { steps } = composedPlan(scene);
  const starts = startSteps(scene);
  const toward = [...starts, ...steps.filter((step) => !isDeletion(step))];
  const isFree = (step: Step): boolean => {
    if (isConnectionStep(scene, step) || holdsOn(scene, step).length > 0) return false;
    const id = idOfStep(scene, step);
    const isOfRole = (other: Step): boolean => idOfStep(scene, other) === id;
    if (step.action === StackAction.REPLACE) return !starts.some(isOfRole);
    return (
      !isStartStep(step) || !steps.some((other) => other.action === StackAction.CREATE && isOfRole(other))
    );
  };
  // Deletions come last here too.
  const deletions = toward.length > 0 ? [] : steps;
  const free = [
    ...toward.filter(isFree),
    ...deletions.filter((step) => protectorsOf(scene, idOfStep(scene, step)).length === 0),
  ];
  return {
    free: free.filter((step) => !isHookStep(step)),
    hooks: free.filter(isHookStep),
    held: toward.filter((step) => !free.includes(step)),
  };
}

function rolesOf(scene: Scene): pb.RoleStatus[] {
  const { spec, seats, desired, observed, plan } = scene;
  return roleStatuses(spec, seats, membersOf(desired, observed), plan.steps).map((role) => ({
    ...role,
    available: scene.healthyOf(role.name).length,
  }));
}

/** For a round in which the revision gets no further. Hooks that keep failing are left, and the phase stays. */
function restoring(scene: Scene, round: ComposedRound, { nowMs }: Moment): ComposedRound {
  const hooks = restoringSteps(scene).slice(0, hooksOfRound);
  const { hookTries } = scene.state;
  const dueMs = hookTries ? nextTryMs(hookTries) : nowMs;
  if (hooks.length === 0 || round.steps.length > 0 || dueMs === undefined) return round;
  if (dueMs > nowMs) return { ...round, waitUntilMs: Math.min(dueMs, round.waitUntilMs ?? Infinity) };
  return { ...round, waitUntilMs: undefined, hooks };
}

/** As `nextRound`, for a stack that names a blueprint. */
export function composedRound(scene: Scene, circumstances: Moment): ComposedRound {
  const { stack, desired, observed, plan, state } = scene;
  const { free, hooks, held } = sortOut(scene);
  const plain = nextRound(stack, desired, observed, { ...circumstances, plan: { ...plan, steps: free } });
  const round = { ...plain, roles: rolesOf(scene), hooks: [] };
  const isPlacing = plain.steps.some((step) => !isDeletion(step)) && !plain.replacements;
  if (plain.halt || isPlacing) return round;
  if (plain.phase === StackPhase.HALTED || plain.phase === StackPhase.WAITING)
    return restoring(scene, round, circumstances);

  const later = (message: string, dueMs: number): ComposedRound => ({
    ...{ phase: StackPhase.PROGRESSING, roles: round.roles, steps: [], hooks: [] },
    message: `${message} It is tried again.`,
    waitUntilMs: Math.min(dueMs, plain.waitUntilMs ?? Infinity),
  });
  if (hooks.length > 0) {
    const { failure } = state.hookTries ?? {};
    const dueMs = nextTryMs(state.hookTries);
    const next = { phase: StackPhase.PROGRESSING, roles: round.roles, message: '', steps: [], hooks: [] };
    if (failure && !dueMs) return { ...next, halt: recordedError(failure) };
    if (failure && present(dueMs) > circumstances.nowMs) return later(failure.message, present(dueMs));
    return { ...next, message: failure?.message ?? '', hooks: hooks.slice(0, hooksOfRound) };
  }
  if (plain.phase === StackPhase.PROGRESSING) return round;

  const renderMs = nextTryMs(state.renderTries);
  if (state.refusal && renderMs) return later(state.refusal.message, renderMs);
  if (state.refusal) return { ...round, phase: StackPhase.DEGRADED, message: state.refusal.message };
  if (held.length === 0) return round;
  const hasLost = scene.members.some((member) => member.state === ActorState.CRASHED);
  return hasLost && plain.phase === StackPhase.DEGRADED
    ? round
    : restoring(
        scene,
        { ...round, phase: StackPhase.WAITING, message: describeWaits(scene, held) },
        circumstances,
      );
}

/** Whether it brings members back, which waits for no blueprint. */
export const isRescue = ({ steps, replacements }: Round): boolean =>
  steps.some(
    ({ action }) => action === StackAction.RECOVER || (action === StackAction.REPLACE && !replacements),
  );
