import { StackAction, type StackRecord } from '#protocol';
import type { Desired, Observed, Plan, Step } from '../plan.js';
import { presentSpec } from '../stack-kind.js';
import { type HookStep, innerSteps, isHookStep, isStartStep } from './hooks.js';
import { connectionId } from './ids.js';
import { protectorsOf, reasonToStay } from './protection.js';
import { awaitedBy, chainLengths } from './relations.js';
import { Scene } from './scene.js';

/** Above every stage of a plain plan. */
const stagesOfLink = 100_000;
const deletionStage = 1000 * stagesOfLink;

export const isDeletion = ({ action }: Step): boolean => action === StackAction.DELETE;

export const idOfStep = (scene: Scene, step: Step): string => (isHookStep(step) ? step.id : scene.idOf(step));

/** A retained inner resource still has a step, which forgets it. */
function isTaken(scene: Scene, step: Step): boolean {
  const reason = isDeletion(step) && reasonToStay(scene, idOfStep(scene, step));
  return !reason || (isHookStep(step) && reason === 'retained');
}

/** The plan with inner resources and without what stays, in the order of its waits and protections. */
export function composedPlan(scene: Scene): Plan {
  const waits = chainLengths((id) => [
    ...awaitedBy(scene.web.get(id)),
    ...(scene.web.get(id)?.follows ?? []),
  ]);
  const protections = chainLengths((id) => protectorsOf(scene, id));
  const steps = [...scene.plan.steps, ...innerSteps(scene)]
    .filter((step) => isTaken(scene, step))
    .map((step) => {
      const id = idOfStep(scene, step);
      const base = isDeletion(step)
        ? deletionStage + protections(id) * stagesOfLink
        : waits(id) * stagesOfLink;
      return { ...step, stage: base + step.stage };
    });
  return { ...scene.plan, steps: steps.sort((one, other) => one.stage - other.stage) };
}

/** Of any stack, given the plan of its operators. */
export const planToTell = (stack: StackRecord, desired: Desired, observed: Observed, plan: Plan): Plan =>
  presentSpec(stack).blueprint ? composedPlan(new Scene(stack, desired, observed)) : plan;

/** The ids that are not ready, of those that a step toward what is declared waits for. */
export function holdsOn(scene: Scene, step: Step | HookStep): string[] {
  const id = idOfStep(scene, step);
  const relations = scene.web.get(id);
  if (!relations) return [];
  if (isStartStep(step)) return scene.unreadyAmong(relations.follows);
  // So that a dependency that flaps holds nothing up, let alone deletes it.
  return scene.unreadyAmong(scene.exists(id) ? relations.needs : awaitedBy(relations));
}

/** It is written with each rendering, and by no operator. */
export const isConnectionStep = (scene: Scene, step: Step): boolean =>
  !isDeletion(step) && idOfStep(scene, step) === connectionId;
