import { create } from '@bufbuild/protobuf';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import {
  checkGuards,
  checkNameIsFree,
  type Guards,
  immutable,
  isVisible,
  preconditionFailed,
} from '../failures.js';
import { type Identity, present, refOf } from '../kind.js';
import { type Settle, settlingBy } from '../settlement.js';
import { checkCapacity, checkHolds } from './capacity.js';
import { isPortable, unsupported } from './drivers.js';
import { describeVolume } from './refusals.js';
import { nameOfClass } from './storage-class-kind.js';
import * as storageClasses from './storage-classes.js';
import { type VolumeEvent, volumeKind } from './volume-kind.js';

// What a volume is, as opposed to who has it and where it lies.

/** What the operator allows. */
export type Offer = { classes: pb.StorageClassesRecord | undefined; ceilingBytes: number };

export type CreateCommand = Offer & {
  volume: pb.PersistentVolume;
  uid: string;
  owner?: Identity;
  /** The record under the name of `volume.sourceSnapshot`, if that is set. */
  snapshot?: pb.VolumeSnapshotRecord;
};

export function reserve(current: pb.VolumeRecord | undefined, command: CreateCommand): VolumeEvent[] {
  const { volume: given, uid, owner, snapshot } = command;
  checkNameIsFree(volumeKind, current);
  const storageClass = storageClasses.named(command.classes, given.storageClass, 'volume.storage_class');
  if (given.sourceSnapshot && !isVisible(snapshot)) throw snapshotMissing(given.sourceSnapshot);
  const capacity = given.capacity || snapshot?.capacity;
  if (!capacity) {
    const message = 'volume.capacity: is required, unless it is restored from a snapshot.';
    throw new TorporError({ code: 'INVALID_ARGUMENT', reason: 'CAPACITY_MISSING', message });
  }
  checkCapacity('volume.capacity', capacity, storageClass, command.ceilingBytes);
  if (given.capacity) checkHolds(capacity, snapshot?.content?.usedBytes ?? 0n);
  if (given.worker && isPortable(storageClass))
    throw unsupported('volume.worker', storageClass, 'ties no volume to a worker. Leave it out.');

  const volume = {
    ...given,
    metadata: create(pb.ResourceMetadataSchema, { ...refOf(given.metadata), uid }),
    storageClass: nameOfClass(storageClass),
    capacity,
    reclaim: given.reclaim || storageClass.reclaim || 'delete',
  };
  const { driver, storageLocation } = storageClass;
  return [
    create(pb.VolumeReservedSchema, { volume, driver, storageLocation, content: snapshot?.content, owner }),
  ];
}

/** A snapshot that is gone by now may have been collected before the volume held its data. */
export function refusalOfSnapshot(
  { content, spec, pending }: pb.VolumeRecord,
  snapshot: pb.VolumeSnapshotRecord | undefined,
): TorporError | undefined {
  const isHeld = !pending || !content || content.snapshot?.id === snapshot?.content?.snapshot?.id;
  return isHeld ? undefined : snapshotMissing(present(spec).sourceSnapshot);
}

export const settle: Settle<pb.VolumeRecord, VolumeEvent> = settlingBy(
  pb.VolumeCreatedSchema,
  pb.VolumeCreationUndoneSchema,
);

export function update(volume: pb.VolumeRecord, given: pb.PersistentVolume, offer: Offer): VolumeEvent[] {
  checkGuards(volumeKind, volume, given.metadata);
  const spec = present(volume.spec);
  for (const field of ['storageClass', 'sourceSnapshot', 'worker'] as const) {
    const isLeftOpen =
      !given[field] || (field === 'storageClass' && given[field] === storageClasses.defaultAlias);
    if (!isLeftOpen && given[field] !== spec[field])
      throw immutable(`volume.${pb.PersistentVolumeSchema.field[field].name}`);
  }
  const [capacity, reclaim] = [given.capacity || spec.capacity, given.reclaim || spec.reclaim];
  if (capacity !== spec.capacity) {
    const storageClass = storageClasses.find(offer.classes, spec.storageClass);
    checkCapacity('volume.capacity', capacity, storageClass, offer.ceilingBytes);
    checkHolds(capacity, volume.content?.usedBytes ?? 0n);
  }
  const isSame = capacity === spec.capacity && reclaim === spec.reclaim;
  return isSame ? [] : [create(pb.VolumeUpdatedSchema, { capacity, reclaim })];
}

export function deleteVolume(volume: pb.VolumeRecord, guards?: Guards): VolumeEvent[] {
  checkGuards(volumeKind, volume, guards);
  if (!volume.claim) return discard(volume);
  throw preconditionFailed(
    'VOLUME_IN_USE',
    `Cannot delete the ${describeVolume(volume)}: the actor "${volume.claim.actor?.name}" has it. ` +
      'Delete that actor, give it another volume, or detach this one with force.',
  );
}

export const discard = ({ stay, stack }: pb.VolumeRecord): VolumeEvent[] => [
  create(pb.VolumeDeletedSchema, { stay, stack }),
];

const snapshotMissing = (name: string): TorporError =>
  preconditionFailed(
    'VOLUME_SNAPSHOT_MISSING',
    `volume.source_snapshot: there is no volume snapshot "${name}" in its atespace. Create it first.`,
  );
