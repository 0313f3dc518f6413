import { create } from '@bufbuild/protobuf';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import { checkGuards, checkNameIsFree, type Guards } from '../failures.js';
import { present, refOf } from '../kind.js';
import { type Settle, settlingBy } from '../settlement.js';
import { capabilitiesOf, unsupported } from './drivers.js';
import { type VolumeSnapshotEvent, volumeSnapshotKind } from './snapshot-kind.js';

export function checkCanBeTaken(current: pb.VolumeSnapshotRecord | undefined, source: pb.VolumeRecord): void {
  checkNameIsFree(volumeSnapshotKind, current);
  if (capabilitiesOf(source).snapshots) return;
  throw unsupported(
    'volume_snapshot.source_volume',
    source,
    'takes no snapshots. Copy the files out of its actor instead.',
  );
}

export function reserve(
  current: pb.VolumeSnapshotRecord | undefined,
  { snapshot, uid, source }: { snapshot: pb.VolumeSnapshot; uid: string; source: pb.VolumeRecord },
): VolumeSnapshotEvent[] {
  checkCanBeTaken(current, source);
  const metadata = create(pb.ResourceMetadataSchema, { ...refOf(snapshot.metadata), uid });
  return [
    create(pb.VolumeSnapshotReservedSchema, {
      volumeSnapshot: { ...snapshot, metadata },
      capacity: present(source.spec).capacity,
      content: source.content,
    }),
  ];
}

/** A volume that has let go of the content may have done so before the snapshot held it. */
export function refusalOfSource(
  { content, sourceVolume }: pb.VolumeSnapshotRecord,
  source: pb.VolumeRecord | undefined,
): TorporError | undefined {
  if (!content || content.snapshot?.id === source?.content?.snapshot?.id) return undefined;
  const message = `The volume "${sourceVolume}" was saved again, or deleted, while the snapshot was taken. Try again.`;
  return new TorporError({ code: 'ABORTED', reason: 'SOURCE_CHANGED', message });
}

export const settle: Settle<pb.VolumeSnapshotRecord, VolumeSnapshotEvent> = settlingBy(
  pb.VolumeSnapshotCreatedSchema,
  pb.VolumeSnapshotCreationUndoneSchema,
);

export function remove(snapshot: pb.VolumeSnapshotRecord, guards?: Guards): VolumeSnapshotEvent[] {
  checkGuards(volumeSnapshotKind, snapshot, guards);
  return [create(pb.VolumeSnapshotDeletedSchema)];
}
