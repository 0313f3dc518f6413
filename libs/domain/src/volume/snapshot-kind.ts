import { create, type MessageShape } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { holdsOfSnapshot } from '../actor/snapshot-keys.js';
import { type Kind, present, unexpectedEvent } from '../kind.js';

const eventSchemas = [
  pb.VolumeSnapshotReservedSchema,
  pb.VolumeSnapshotCreatedSchema,
  pb.VolumeSnapshotCreationUndoneSchema,
  pb.VolumeSnapshotDeletedSchema,
] as const;

export type VolumeSnapshotEvent = MessageShape<(typeof eventSchemas)[number]>;

export const volumeSnapshotKind: Kind<pb.VolumeSnapshotRecord, VolumeSnapshotEvent> = {
  name: 'volume-snapshot',
  owner: 'atespace',
  stateSchema: pb.VolumeSnapshotRecordSchema,
  eventSchemas,

  begin(event) {
    if (event.$typeName !== 'torpor.v1.VolumeSnapshotReserved') throw unexpectedEvent(event);
    const { metadata, sourceVolume } = present(event.volumeSnapshot);
    const { capacity, content } = event;
    return create(pb.VolumeSnapshotRecordSchema, {
      metadata,
      sourceVolume,
      capacity,
      content,
      pending: true,
    });
  },

  evolve(snapshot, event) {
    if (event.$typeName === 'torpor.v1.VolumeSnapshotReserved') throw unexpectedEvent(event);
    return event.$typeName === 'torpor.v1.VolumeSnapshotCreated'
      ? { ...snapshot, pending: false }
      : undefined;
  },

  holds: ({ content }) => holdsOfSnapshot(content?.snapshot),
};

export const volumeSnapshotView = ({
  metadata,
  sourceVolume,
  capacity,
  content,
}: pb.VolumeSnapshotRecord): pb.VolumeSnapshot =>
  create(pb.VolumeSnapshotSchema, {
    metadata,
    sourceVolume,
    status: { capacity, usedBytes: content?.usedBytes, storedBytes: content?.snapshot?.bytes },
  });
