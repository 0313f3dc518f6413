import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { preconditionFailed } from '../failures.js';
import type { Identity } from '../kind.js';
import { discard } from './definition.js';
import { isPortable } from './drivers.js';
import { describeVolume, volumeChanged } from './refusals.js';
import type { VolumeEvent } from './volume-kind.js';

// Which actor has a volume.

/** An actor, and the epoch up to which its sandboxes are known to be gone. */
export type Stopped = { uid: string; epoch: number };

export const isClaimedBy = ({ claim }: pb.VolumeRecord, { uid }: { uid: string }): boolean =>
  claim?.actor?.uid === uid;

export function checkIsFreeFor(volume: pb.VolumeRecord, actor: Identity): void {
  if (volume.claim?.revoked) {
    const message = `The ${describeVolume(volume)} is being detached. Try again when that has ended.`;
    throw preconditionFailed('VOLUME_IN_USE', message);
  }
  if (!volume.claim || isClaimedBy(volume, actor)) return;
  throw preconditionFailed(
    'VOLUME_IN_USE',
    `The ${describeVolume(volume)} is bound to the actor "${volume.claim.actor?.name}", and can have only one. ` +
      'Take it from that actor, or choose another in the settings.',
  );
}

export function claim(volume: pb.VolumeRecord, actor: Identity, mount: string): VolumeEvent[] {
  checkIsFreeFor(volume, actor);
  if (volume.claim?.mount === mount) return [];
  // A new claim would forget the epoch that fences its writer.
  if (volume.claim) throw volumeChanged(volume);
  return [create(pb.VolumeClaimedSchema, { actor, mount })];
}

export function release(volume: pb.VolumeRecord, actor: Stopped): VolumeEvent[] {
  if (!isClaimedBy(volume, actor)) return [];
  checkIsAtRest(volume, actor);
  return [create(volume.claim?.revoked ? pb.VolumeDetachedSchema : pb.VolumeReleasedSchema)];
}

/** For an actor that is being deleted. One that was not made for it, or is being taken from it, is kept. */
export function reclaim(volume: pb.VolumeRecord, actor: { uid: string }): VolumeEvent[] {
  const goes = volume.owner?.uid === actor.uid && volume.spec?.reclaim === 'delete' && !volume.claim?.revoked;
  return goes ? discard(volume) : [];
}

export function detach(volume: pb.VolumeRecord, { force }: { force: boolean }): VolumeEvent[] {
  if (!volume.claim) return volume.owner ? [create(pb.VolumeDetachedSchema)] : [];
  if (force) return volume.claim.revoked ? [] : [create(pb.VolumeDetachStartedSchema)];
  throw preconditionFailed(
    'VOLUME_IN_USE',
    `Cannot detach the ${describeVolume(volume)}: the actor "${volume.claim.actor?.name}" has it. ` +
      'Give that actor another volume, or use force (--force), which suspends it.',
  );
}

/** No sandbox can have it mounted, and no worker has data that belongs in the store. */
function checkIsAtRest(volume: pb.VolumeRecord, { epoch }: Stopped): void {
  if ((volume.claim?.epoch ?? 0) > epoch || (isPortable(volume) && volume.stay)) throw volumeChanged(volume);
}
