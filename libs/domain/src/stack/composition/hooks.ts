import { create, equals } from '@bufbuild/protobuf';
import type { Failure } from '#errors';
import * as pb from '#protocol';
import { ActorState, StackAction } from '#protocol';
import { recordFailure } from '../../failures.js';
import { identityOf, present } from '../../kind.js';
import type { Part } from '../parts/index.js';
import type { Step } from '../plan.js';
import { innerId, roleId, splitId } from './ids.js';
import { isRetained } from './protection.js';
import type { Scene } from './scene.js';
import { type CompositionEvent, hasStarted, lifeOf } from './state.js';

/** A step that a blueprint's hooks take, where others are an operator's. */
export type HookStep = Step & {
  /** Of its inner resource, or of its member's role. */
  id: string;
  /** The hooks in order, each with the events that come before it and that follow if it passes. */
  runs: HookRun[];
};

/** Without a hook, it passes at once. */
export type HookRun = {
  hook?: pb.HookQuestion['hook'];
  before: CompositionEvent[];
  passed: CompositionEvent;
};

const partOf = (name: string): Part => ({
  kind: { name },
  wantedIn: () => [],
  compare: () => ({ changes: [] }),
});
const innerPart = partOf('resource');
const startPart = partOf('start-up hook of');

const longestMessage = 1000;

export const isHookStep = (step: Step): step is HookStep => 'runs' in step;

export const isStartStep = ({ part }: Step): boolean => part === startPart;

export const cutShort = (text: string): string =>
  [...text.slice(0, 2 * longestMessage)]
    .slice(0, longestMessage)
    .join('')
    .replace(/[\p{Cc}\p{Cs}]+/gu, ' ')
    .trim();

const innerStep = (action: StackAction, id: string, runs: HookRun[], more: Partial<Step> = {}): HookStep => ({
  ...{ action, part: innerPart, name: id, changes: [], loss: '', stage: 0 },
  ...more,
  id,
  runs,
});

function removal(scene: Scene, old: pb.InnerResource): HookRun {
  const id = innerId(old);
  const isSpared = scene.isForced || isRetained(scene, id) || scene.web.get(id)?.retained;
  // It has gone with the last member of its role.
  const hook =
    isSpared || scene.membersOf(old.role).length === 0 ? undefined : { case: 'delete' as const, value: old };
  return { hook, before: [], passed: create(pb.StackResourceRemovedSchema, { id }) };
}

function differencesOf(old: pb.InnerResource, wanted: pb.InnerResource): string[] {
  const fieldOf = ({ spec }: pb.InnerResource, key: string): pb.InnerResource =>
    create(pb.InnerResourceSchema, { spec: { value: spec?.[key] ?? null } });
  const keys = Object.keys({ ...old.spec, ...wanted.spec });
  return keys.filter((key) => !equals(pb.InnerResourceSchema, fieldOf(old, key), fieldOf(wanted, key)));
}

function stepToward(scene: Scene, resource: pb.InnerResource): HookStep {
  const id = innerId(resource);
  const applied = scene.applied.get(id);
  const passed = create(pb.StackResourceAppliedSchema, { resource, basis: scene.basisOf(resource) });
  const again: HookRun = { hook: { case: 'apply', value: resource }, before: [], passed };
  const first = { ...again, before: [create(pb.StackResourceClaimedSchema, { resource })] };
  if (!applied) return innerStep(StackAction.CREATE, id, [first]);
  const old = present(applied.resource);
  const fields = differencesOf(old, resource);
  const changes = [...(old.role === resource.role ? [] : ['role']), ...fields].slice(0, 10).map(cutShort);
  if (old.role === resource.role && !fields.some((field) => resource.forceNew.includes(field)))
    return innerStep(applied.basis ? StackAction.UPDATE : StackAction.CREATE, id, [again], { changes });
  const gone = removal(scene, old);
  return innerStep(StackAction.CREATE, id, [gone, first], {
    changes,
    loss: gone.hook ? 'the old resource' : '',
  });
}

/** For the inner resources that are not as declared, whether or not they can be yet. */
export function innerSteps(scene: Scene): HookStep[] {
  const wanted = scene.composition.innerResources.filter((each) => scene.declared.has(innerId(each)));
  const left = [...scene.applied].filter(([id]) => !scene.declared.has(id));
  return [
    ...wanted.filter((each) => !scene.isReady(innerId(each))).map((each) => stepToward(scene, each)),
    ...left.map(([id, { resource }]) =>
      innerStep(StackAction.DELETE, id, [removal(scene, present(resource))]),
    ),
  ];
}

function startStep(scene: Scene, member: pb.ActorRecord): HookStep {
  const { name } = identityOf(member);
  const passed = create(pb.StackMemberStartedSchema, { member: name, life: lifeOf(member) });
  const run: HookRun = { hook: { case: 'start', value: scene.viewOf(member) }, before: [], passed };
  return innerStep(StackAction.UPDATE, roleId(present(member.stack).role), [run], { part: startPart, name });
}

const lacksStart = ({ stack }: Scene, member: pb.ActorRecord): boolean =>
  member.state !== ActorState.CRASHED && !hasStarted(stack, member);

/** For the members that are as their role says, and lack only their start-up hook. */
export function startSteps(scene: Scene): HookStep[] {
  const outdated = new Set(scene.plan.steps.map(({ found }) => found));
  return scene.seats.flatMap(({ actor }) =>
    actor && !outdated.has(actor) && lacksStart(scene, actor) ? startStep(scene, actor) : [],
  );
}

/**
 * Those that only give back what a member had before it was recovered or put back on its old template. They are all
 * that a stack runs while its revision is held up, so that its old members go on serving.
 */
export function restoringSteps(scene: Scene): HookStep[] {
  const isServing = (id: string): boolean => scene.healthyOf(splitId(id).name).length > 0;
  const starts = scene.members
    .filter((member) => identityOf(member).name in scene.state.started && lacksStart(scene, member))
    .map((member) => startStep(scene, member))
    .filter(({ id }) =>
      scene.web.get(id)?.follows.every((other) => isServing(other) || !scene.exists(other)),
    );
  const applies = [...scene.applied.values()].flatMap((applied) => {
    const resource = present(applied.resource);
    const role = roleId(resource.role);
    const isDue = scene.declared.has(innerId(resource)) && scene.isSetBack(applied);
    return isDue && isServing(role) && !starts.some(({ id }) => id === role)
      ? stepToward(scene, resource)
      : [];
  });
  return [...starts, ...applies];
}

export function hookFailed(
  step: HookStep,
  { hook }: HookRun,
  { code, message }: Failure,
): pb.StackHookFailed {
  const which = `The ${hook?.case === 'start' ? 'start-up' : hook?.case} hook of ${step.name}`;
  const failure = recordFailure({
    code,
    reason: 'HOOK_FAILED',
    message: `${which} failed: ${cutShort(message)}`,
  });
  return create(pb.StackHookFailedSchema, { failure });
}
