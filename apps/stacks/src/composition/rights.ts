import type { Permission, Resource } from '#access';
import { compositionOf, type Ref, splitId } from '#domain';
import type { Stack } from '#protocol';
import { rightTo } from '../operators/operator.js';

// What a blueprint has a stack do takes the rights that it would take by hand.

export const rightsToObserve = (spec: Stack, stack: Ref): Permission[] =>
  compositionOf(spec).observes.map((id) => rightTo('get', splitId(id).kind as Resource, stack));

/** Whoever can have a secret's value put somewhere can read it there, as with a mount. */
export const rightsToPublish = (spec: Stack, stack: Ref): Permission[] =>
  compositionOf(spec).details.length > 0
    ? (['create', 'update', 'use'] as const).map((verb) => rightTo(verb, 'secret', stack))
    : [];

export const rightsToRunHooks = (stack: Ref): Permission[] => [rightTo('exec', 'actor', stack)];

export function rightsToCompose(spec: Stack, stack: Ref): Permission[] {
  const { innerResources, startHooks } = compositionOf(spec);
  const hasHooks = innerResources.length + startHooks.length > 0;
  return [
    ...rightsToObserve(spec, stack),
    ...rightsToPublish(spec, stack),
    ...(hasHooks ? rightsToRunHooks(stack) : []),
  ];
}
