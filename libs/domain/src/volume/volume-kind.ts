import { create, type MessageShape } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { holdsOfSnapshot } from '../actor/snapshot-keys.js';
import { type Kind, present, unexpectedEvent } from '../kind.js';
import { isPortable } from './drivers.js';

const eventSchemas = [
  pb.VolumeReservedSchema,
  pb.VolumeCreatedSchema,
  pb.VolumeCreationUndoneSchema,
  pb.VolumeUpdatedSchema,
  pb.VolumeProvisioningStartedSchema,
  pb.VolumeProvisionedSchema,
  pb.VolumeProvisioningFailedSchema,
  pb.VolumeRetryRequestedSchema,
  pb.VolumeClaimedSchema,
  pb.VolumeAttachedSchema,
  pb.VolumeSaveStartedSchema,
  pb.VolumeSavedSchema,
  pb.VolumeStayEndedSchema,
  pb.VolumeDetachStartedSchema,
  pb.VolumeDetachedSchema,
  pb.VolumeReleasedSchema,
  pb.VolumeDeletedSchema,
] as const;

export type VolumeEvent = MessageShape<(typeof eventSchemas)[number]>;

const noFailure = { failure: undefined, attempts: 0 };

export const volumeKind: Kind<pb.VolumeRecord, VolumeEvent> = {
  name: 'volume',
  owner: 'atespace',
  stateSchema: pb.VolumeRecordSchema,
  eventSchemas,

  begin(event) {
    if (event.$typeName !== 'torpor.v1.VolumeReserved') throw unexpectedEvent(event);
    const { driver, storageLocation, content, owner, stack } = event;
    const { metadata, ...spec } = present(event.volume);
    return create(pb.VolumeRecordSchema, {
      ...{ metadata, spec, driver, storageLocation, content, owner, stack },
      // A portable one needs nothing but its record until it is mounted.
      provisioned: isPortable(event),
      pending: true,
    });
  },

  evolve(volume, event, time) {
    switch (event.$typeName) {
      case 'torpor.v1.VolumeReserved':
        throw unexpectedEvent(event);
      case 'torpor.v1.VolumeCreated':
        return { ...volume, pending: false };
      case 'torpor.v1.VolumeUpdated':
        return {
          ...volume,
          spec: { ...present(volume.spec), capacity: event.capacity, reclaim: event.reclaim },
        };

      case 'torpor.v1.VolumeProvisioningStarted':
        return { ...volume, stay: event.stay };
      case 'torpor.v1.VolumeProvisioned':
        return { ...volume, ...noFailure, provisioned: true, content: undefined };
      case 'torpor.v1.VolumeProvisioningFailed':
        return { ...volume, stay: undefined, failure: event.failure, attempts: volume.attempts + 1 };
      case 'torpor.v1.VolumeRetryRequested':
        return { ...volume, ...noFailure };

      case 'torpor.v1.VolumeClaimed':
        return {
          ...volume,
          claim: create(pb.VolumeClaimSchema, { actor: event.actor, mount: event.mount }),
          owner: volume.owner?.uid === event.actor?.uid ? volume.owner : undefined,
          released: false,
        };
      case 'torpor.v1.VolumeDetachStarted':
        return { ...volume, claim: { ...present(volume.claim), revoked: true } };
      case 'torpor.v1.VolumeDetached':
        return { ...volume, claim: undefined, owner: undefined, released: false };
      case 'torpor.v1.VolumeReleased':
        return { ...volume, claim: undefined, released: volume.owner !== undefined };

      case 'torpor.v1.VolumeAttached':
        return {
          ...volume,
          claim: { ...present(volume.claim), epoch: event.epoch },
          stay: event.stay,
          save: undefined,
        };
      case 'torpor.v1.VolumeSaveStarted':
        return { ...volume, save: event };
      case 'torpor.v1.VolumeSaved':
        return { ...volume, save: undefined, content: event.content, saveTime: time };
      case 'torpor.v1.VolumeStayEnded':
        return { ...volume, save: undefined, stay: undefined };

      case 'torpor.v1.VolumeCreationUndone':
      case 'torpor.v1.VolumeDeleted':
        return undefined;
    }
  },

  // The intent names its snapshot before the upload, so that a sweep spares the pieces as they arrive.
  holds: ({ content, save }) => [
    ...holdsOfSnapshot(content?.snapshot),
    ...(save ? [pb.snapshotPrefix(save.snapshotId)] : []),
  ],
};
