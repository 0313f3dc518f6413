import { create } from '@bufbuild/protobuf';
import type { Permission, Resource, Verb } from '#access';
import {
  type Identity,
  identityOf,
  type Ownable,
  type Part,
  type Ref,
  type Step,
  type Wanted,
} from '#domain';
import { type StackLink, StackLinkSchema, type StackRecord } from '#protocol';

/** A step that is no deletion. */
export type Sync<Body, State> = Step<Body, State> & { wanted: Wanted<Body> };

/** All that a stack does with one kind of resource. It acts by the commands of the kind's owner, and by uid. */
export interface Operator<Body = unknown, State extends Ownable = Ownable> {
  part: Part<Body, State>;
  /** What rights name it. */
  resource: Resource;
  /** All that the stack owns, and whatever else has one of the names. */
  list(stack: Identity, names: string[]): Promise<State[]>;
  /** What it would take by hand, beside making and changing such a resource. */
  moreRights?(pair: { body: Body; found?: State }, stack: Ref): Permission[];
  create(wanted: Wanted<Body>, stack: StackRecord): Promise<unknown>;
  /** For every other action toward what is wanted. */
  update(step: Sync<Body, State> & { found: State }, stack: StackRecord): Promise<unknown>;
  delete(found: Identity): Promise<unknown>;
}

export const rightTo = (verb: Verb, resource: Resource, { atespace }: { atespace: string }): Permission => ({
  verb,
  resource,
  atespace,
});

/** The name that a wanted resource gets, and the proof of whose it is. */
export function placeOf({ name, place }: Wanted, stack: StackRecord): { metadata: Ref; stack: StackLink } {
  const { atespace, ...owner } = identityOf(stack);
  return { metadata: { atespace, name }, stack: create(StackLinkSchema, { ...owner, ...place }) };
}
