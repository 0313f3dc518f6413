import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { VolumePhase } from '#protocol';
import { identityOf, present } from '../kind.js';
import { isStalled } from './provisioning.js';

export function phaseOf(volume: pb.VolumeRecord): VolumePhase {
  if (volume.failure) return isStalled(volume) ? VolumePhase.STALLED : VolumePhase.FAILED;
  if (!volume.provisioned) return volume.stay ? VolumePhase.PROVISIONING : VolumePhase.PENDING;
  if (volume.claim) return VolumePhase.BOUND;
  return volume.released ? VolumePhase.RELEASED : VolumePhase.AVAILABLE;
}

export function volumeView(volume: pb.VolumeRecord): pb.PersistentVolume {
  const { metadata, driver, claim, owner, stay, failure, attempts, content, saveTime } = volume;
  const status = create(pb.VolumeStatusSchema, {
    phase: phaseOf(volume),
    driver,
    actor: claim?.actor?.name,
    mount: claim?.mount,
    owner: owner?.name,
    worker: stay?.worker,
    failure: failure?.message,
    attempts,
    usedBytes: content?.usedBytes,
    storedBytes: content?.snapshot?.bytes,
    saveTime,
  });
  return { ...present(volume.spec), metadata, status };
}

/** As the worker of its stay sees it. */
export const placedVolume = (volume: pb.VolumeRecord): pb.PlacedVolume =>
  create(pb.PlacedVolumeSchema, {
    volume: identityOf(volume),
    stayId: present(volume.stay).id,
    driver: volume.driver,
    mount: volume.claim?.mount,
    capacityBytes: pb.memoryBytes(present(volume.spec).capacity),
    content: volume.content,
  });
