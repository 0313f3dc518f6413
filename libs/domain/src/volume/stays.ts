import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type Identity, present } from '../kind.js';
import { checkIsFreeFor, isClaimedBy, type Stopped } from './claims.js';
import { isPortable } from './drivers.js';
import { volumeChanged } from './refusals.js';
import type { VolumeEvent } from './volume-kind.js';

// Where a volume's latest data is, and who may write to it. Every step names an actor's uid and epoch, so one
// that comes late changes nothing.

export type Attachment = { actor: Identity; epoch: number; worker: string; newStayId: string };

export function attach(
  volume: pb.VolumeRecord,
  { actor, epoch, worker, newStayId }: Attachment,
): VolumeEvent[] {
  checkIsFreeFor(volume, actor);
  const { claim, stay } = volume;
  const isElsewhere = stay !== undefined && stay.worker !== worker;
  if (!claim || claim.epoch > epoch || !volume.provisioned || isElsewhere) throw volumeChanged(volume);
  if (claim.epoch < epoch)
    return [create(pb.VolumeAttachedSchema, { epoch, stay: stay ?? { id: newStayId, worker } })];
  if (!stay) throw volumeChanged(volume);
  return [];
}

/** Whether a worker has data of it that the store lacks, written no later than that epoch of that actor. */
export const isUnsaved = (volume: pb.VolumeRecord, writer: Stopped): boolean =>
  isPortable(volume) &&
  volume.stay !== undefined &&
  isClaimedBy(volume, writer) &&
  present(volume.claim).epoch <= writer.epoch;

/**
 * Without a checkpoint, the writer has stopped and the save is the stay's last. It joins one of those that is
 * under way, which has the same files, and takes the place of a checkpoint's.
 */
export function startSave(
  volume: pb.VolumeRecord,
  writer: Stopped,
  save: { snapshotId: string; checkpointId: string },
): VolumeEvent[] {
  const lastIsUnderWay = volume.save?.checkpointId === '';
  return isUnsaved(volume, writer) && !lastIsUnderWay ? [create(pb.VolumeSaveStartedSchema, save)] : [];
}

/** Without content, the worker has no directory: the start that it was meant for got no further. */
export function concludeSave(
  volume: pb.VolumeRecord,
  save: { snapshotId: string; checkpointId: string },
  content: pb.VolumeContent | undefined,
): VolumeEvent[] {
  if (volume.save?.snapshotId !== save.snapshotId) {
    // A late save for an earlier checkpoint may have pushed it aside. Its own must then not count as stored.
    if (save.checkpointId && volume.content?.snapshot?.id !== save.snapshotId) throw volumeChanged(volume);
    return [];
  }
  return [
    ...(content ? [create(pb.VolumeSavedSchema, { content })] : []),
    ...(save.checkpointId ? [] : [create(pb.VolumeStayEndedSchema)]),
  ];
}

export function giveUpStay(volume: pb.VolumeRecord, writer: Stopped): VolumeEvent[] {
  if (!isUnsaved(volume, writer)) return [];
  const loss = `Its worker "${volume.stay?.worker}" was gone, with all that was written since its last save.`;
  return [create(pb.VolumeStayEndedSchema, { loss })];
}
