import { create, equals } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { present } from '../kind.js';

// A stack's revision says how small its roles may be, and its status how far requests have made them grow.

export type Scalable = pb.StackRole | pb.ScalingGroup;

const specOf = ({ revisions }: pb.StackRecord): pb.Stack => present(revisions[0]?.spec);

export const autoscaledIn = ({ roles, scalingGroups }: pb.Stack): Scalable[] =>
  [...roles, ...scalingGroups].filter(({ autoscale }) => autoscale);

export const rolesOfScalable = (spec: pb.Stack, scalable: Scalable): pb.StackRole[] =>
  'roles' in scalable ? spec.roles.filter(({ name }) => scalable.roles.includes(name)) : [scalable];

/** How many members of the role one replica of the role or the group stands for, in one replica of the stack. */
export const widthOf = (scalable: Scalable, role: pb.StackRole): number =>
  'roles' in scalable ? present(role.replicas) : 1;

export function isAutoscaled(stack: pb.StackRecord, role: string): boolean {
  const { roles, scalingGroups } = specOf(stack);
  return (
    roles.some(({ name, autoscale }) => autoscale && name === role) ||
    scalingGroups.some((group) => group.autoscale && group.roles.includes(role))
  );
}

export const scaleOf = ({ status }: pb.StackRecord, { name, replicas }: Scalable): pb.Scale =>
  status?.scales.find(({ target }) => target === name) ?? create(pb.ScaleSchema, { target: name, replicas });

function resized(spec: pb.Stack, replicasOf: (scalable: Scalable) => number): pb.Stack {
  const resize = <Each extends Scalable>(each: Each): Each =>
    each.autoscale ? { ...each, replicas: replicasOf(each) } : each;
  return { ...spec, roles: spec.roles.map(resize), scalingGroups: spec.scalingGroups.map(resize) };
}

const sizedBy =
  (sizeOf: (scale: pb.Scale) => number) =>
  (stack: pb.StackRecord): pb.Stack =>
    stack.status?.scales.length
      ? resized(specOf(stack), (each) => sizeOf(scaleOf(stack, each)))
      : specOf(stack);

/** The present spec with the replicas that get requests. Its minimums are not to be relied on. */
export const servingSpec = sizedBy(({ replicas }) => replicas);

/** The same with those that are draining too. */
export const existingSpec = sizedBy(({ replicas, draining }) => replicas + draining);

export const largestSpec = (spec: pb.Stack): pb.Stack =>
  resized(spec, ({ replicas, autoscale }) => Math.max(present(replicas), present(autoscale).maxReplicas));

/** The stack with these scales, as far as its present revision allows them. One at its minimum has none. */
export function withScales(stack: pb.StackRecord, scales = present(stack.status).scales): pb.StackRecord {
  const allowed = autoscaledIn(specOf(stack)).flatMap(({ name, replicas: least = 1, autoscale }) => {
    const scale = scales.findLast(({ target }) => target === name);
    if (!scale) return [];
    const within = (count: number): number =>
      Math.max(least, Math.min(count, present(autoscale).maxReplicas));
    const [replicas, all] = [within(scale.replicas), within(scale.replicas + scale.draining)];
    return all > least ? [{ ...scale, replicas, draining: all - replicas }] : [];
  });
  return { ...stack, status: { ...present(stack.status), scales: allowed } };
}

/** Whether a decision that was made on `seen` still has its grounds. */
export const hasSameScale = (stack: pb.StackRecord, seen: pb.StackRecord, scalable: Scalable): boolean =>
  stack.status?.revision === seen.status?.revision &&
  equals(pb.ScaleSchema, scaleOf(stack, scalable), scaleOf(seen, scalable));
