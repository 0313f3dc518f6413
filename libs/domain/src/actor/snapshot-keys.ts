import * as pb from '#protocol';
import { ActorState } from '#protocol';
import { startPlanOf } from './start-plan.js';

/** By the id of a snapshot, the id of the atespace's key that its own key derives from. */
export type KeyIds = Record<string, string>;

const keyHoldRoot = 'snapshot-keys/';

/** A key is held like an object, and so lives as long as a snapshot needs it. */
export const keyHold = (keyId: string): string => keyHoldRoot + keyId;

export const keyIdsAmong = (holds: string[]): string[] =>
  holds.filter((hold) => hold.startsWith(keyHoldRoot)).map((hold) => hold.slice(keyHoldRoot.length));

/** A key's id is its atespace's uid, a dot, and a random part. */
export const atespaceUidOfKey = (keyId: string): string => keyId.replace(/\..*/s, '');

export const holdsOfSnapshot = (snapshot: pb.StoredSnapshot | undefined): string[] =>
  snapshot ? [...snapshot.objects, ...new Set(Object.values(snapshot.keyIds).map(keyHold))] : [];

/** The snapshot that is being made of the actor, or empty. */
export const uploadIdOf = ({ state, operation, checkpointId }: pb.ActorRecord): string =>
  state === ActorState.SUSPENDING ? (operation?.id ?? '') : checkpointId;

/** Those that the start under way needs. */
export function startKeyIdsOf(actor: pb.ActorRecord): KeyIds {
  if (actor.state !== ActorState.RESUMING) return {};
  const { memory, volumes } = startPlanOf(actor);
  return { ...memory?.keyIds, ...volumes?.keyIds };
}

/** Of a new snapshot. A worker cannot come by another snapshot's key through naming its objects. */
export function keyIdsOfUpload(
  { id, keyId, objects }: { id: string; keyId: string; objects: string[] },
  parent: pb.StoredSnapshot | undefined,
): KeyIds {
  const writers = new Set(objects.map(pb.snapshotIdOf));
  const inherited = Object.entries(parent?.keyIds ?? {}).filter(([writer]) => writers.has(writer));
  // A worker of a release that did not encrypt names no key.
  return Object.fromEntries(keyId ? [...inherited, [id, keyId]] : inherited);
}
