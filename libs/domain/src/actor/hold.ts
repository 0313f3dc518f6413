import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { preconditionFailed } from '../failures.js';
import { formatRef, identityOf } from '../kind.js';
import type { ActorEvent } from './actor-kind.js';
import { cannot, type Verb } from './refusals.js';

export const hold = (actor: pb.ActorRecord, reason: string): ActorEvent[] =>
  actor.hold?.reason === reason ? [] : [create(pb.ActorHeldSchema, { reason })];

export const release = (actor: pb.ActorRecord): ActorEvent[] =>
  actor.hold ? [create(pb.ActorReleasedSchema)] : [];

/** The hold that keeps the actor from waking, and the way out. */
export function holdStory(actor: pb.ActorRecord, atespace?: pb.AtespaceRecord): string | undefined {
  const identity = identityOf(actor);
  const story = (what: string, { reason }: pb.Hold, target: string): string =>
    `an operator holds ${what}${reason && ` (${reason})`}. \`torpor release ${target}\` lets it wake.`;
  if (actor.hold) return story('it', actor.hold, `actor ${formatRef(identity)}`);
  return atespace?.hold && story('its atespace', atespace.hold, `atespace ${identity.atespace}`);
}

export function checkNotHeld(verb: Verb, actor: pb.ActorRecord, atespace?: pb.AtespaceRecord): void {
  const story = holdStory(actor, atespace);
  if (story) throw preconditionFailed('ACTOR_HELD', `${cannot(verb, actor)}: ${story}`);
}
