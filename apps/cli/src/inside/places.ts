import type { RemotePath } from '#sdk';
import { badInput } from '../bad-input.js';
import { targetOf } from '../commands/names.js';
import type { Flags } from '../commands/session.js';
import { actor as actorKind } from '../kinds/actor.js';
import type { Ref } from '../kinds/kind.js';

export type PlaceFlags = Flags & { container?: string };
export type Place = { actor: Ref; container?: string };

export const placeOf = (name: string, { atespace, container }: PlaceFlags): Place => ({
  actor: targetOf(actorKind, name, atespace),
  container,
});

/** Undefined for a local path. One with a colon is written with "./" before it. */
export function remotePathIn(text: string, flags: PlaceFlags): RemotePath | undefined {
  const [, name, path] = /^([a-z0-9-]+(?:\/[a-z0-9-]+)?):(.*)$/s.exec(text) ?? [];
  return name ? { ...placeOf(name, flags), path: path || '.' } : undefined;
}

export function remotePathOf(text: string, flags: PlaceFlags): RemotePath {
  const remote = remotePathIn(text, flags);
  if (!remote) throw badInput(`${JSON.stringify(text)} names no file of an actor. Write ATESPACE/NAME:PATH.`);
  return remote;
}
