import type { Message } from '@bufbuild/protobuf';
import type { ActorRecord } from '#protocol';

const setbacks = new Set(
  ['Reverted', 'Rewound', 'TemplateChanged', 'RestartRequested'].map((name) => `torpor.v1.Actor${name}`),
);

/** A stack's member counts the events after which it may lack what a hook did to it. */
export const countingSetback = (actor: ActorRecord, { $typeName }: Message): ActorRecord =>
  actor.stack && setbacks.has($typeName) ? { ...actor, setbacks: actor.setbacks + 1 } : actor;
