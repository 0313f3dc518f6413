import type * as pb from '#protocol';
import type { ActorRecord } from '#protocol';
import { identityOf } from '../kind.js';

// The names of the volumes that are made for an actor.

const longestName = 63;
/** Only templates with ever new mounts make it more than a few. */
const formerLimit = 64;

export const externalVolumesOf = ({ template }: Pick<ActorRecord, 'template'>): pb.Volume[] =>
  template?.volumes.filter(({ externalVolumeTemplate }) => externalVolumeTemplate) ?? [];

const tailOf = (actor: ActorRecord): string => `-${identityOf(actor).uid.slice(-12)}`;

/** It ends in a part of the actor's uid, so no later namesake of the actor is given a retained volume. */
export function ownVolumeName(actor: ActorRecord, mount: string): string {
  const [whole, tail] = [`${identityOf(actor).name}-${mount}`, tailOf(actor)];
  if (whole.length + tail.length <= longestName) return whole + tail;
  const unique = `-${externalVolumesOf(actor).findIndex((volume) => volume.name === mount)}${tail}`;
  return whole.slice(0, longestName - unique.length) + unique;
}

/** Those that it has had under any of its templates, the longest unused first. */
export function ownVolumesOf(actor: ActorRecord): string[] {
  const bound = actor.volumes.map(({ volume }) => volume).filter((name) => name.endsWith(tailOf(actor)));
  return [...actor.formerVolumes, ...bound];
}

export const formerVolumesAfter = (actor: ActorRecord, { volumes }: pb.ActorVolumesBound): string[] =>
  ownVolumesOf(actor)
    .filter((name) => !volumes.some(({ volume }) => volume === name))
    .slice(-formerLimit);
