import { create, type MessageShape } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type Kind, present, unexpectedEvent } from '../kind.js';
import { secretIdsOf } from '../signing-secrets.js';

const eventSchemas = [
  pb.BlueprintCreatedSchema,
  pb.BlueprintUpdatedSchema,
  pb.BlueprintRefreshedSchema,
  pb.BlueprintSecretRotatedSchema,
  pb.BlueprintDeletedSchema,
] as const;

export type BlueprintEvent = MessageShape<(typeof eventSchemas)[number]>;

/** Where a blueprint is served. Its secrets are in the vault. */
export const blueprintKind: Kind<pb.BlueprintRecord, BlueprintEvent> = {
  name: 'blueprint',
  owner: 'installation',
  stateSchema: pb.BlueprintRecordSchema,
  eventSchemas,

  begin(event) {
    if (event.$typeName !== 'torpor.v1.BlueprintCreated') throw unexpectedEvent(event);
    const { metadata, ...spec } = present(event.blueprint);
    return create(pb.BlueprintRecordSchema, { metadata, spec, valueId: event.valueId });
  },

  evolve(record, event) {
    switch (event.$typeName) {
      case 'torpor.v1.BlueprintCreated':
        throw unexpectedEvent(event);
      case 'torpor.v1.BlueprintUpdated':
        return { ...record, spec: event.blueprint };
      case 'torpor.v1.BlueprintRefreshed':
        return record;
      case 'torpor.v1.BlueprintSecretRotated': {
        const { valueId, overlapEndTime } = event;
        return { ...record, valueId, overlapEndTime, formerValueId: overlapEndTime ? record.valueId : '' };
      }
      case 'torpor.v1.BlueprintDeleted':
        return undefined;
    }
  },

  valueIds: secretIdsOf,
};

export const blueprintView = ({ metadata, spec }: pb.BlueprintRecord): pb.Blueprint => ({
  ...present(spec),
  metadata,
});
