import { create, type MessageShape } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type Kind, unexpectedEvent } from '../kind.js';

const eventSchemas = [
  pb.RegistryReservedSchema,
  pb.RegistryCreatedSchema,
  pb.RegistryCreationUndoneSchema,
  pb.RegistryLoginReplacedSchema,
  pb.RegistryCheckedSchema,
  pb.RegistryDeletedSchema,
] as const;

export type RegistryEvent = MessageShape<(typeof eventSchemas)[number]>;

/** A login to a registry, which is in the vault. The operator's have no atespace. */
export const registryKind: Kind<pb.RegistryRecord, RegistryEvent> = {
  name: 'registry',
  owner: 'atespace',
  stateSchema: pb.RegistryRecordSchema,
  eventSchemas,

  begin(event) {
    if (event.$typeName !== 'torpor.v1.RegistryReserved') throw unexpectedEvent(event);
    const { metadata, host, valueId } = event;
    return create(pb.RegistryRecordSchema, { metadata, host, valueId, pending: true });
  },

  evolve(record, event) {
    switch (event.$typeName) {
      case 'torpor.v1.RegistryReserved':
        throw unexpectedEvent(event);
      case 'torpor.v1.RegistryCreated':
        return { ...record, pending: false };
      case 'torpor.v1.RegistryLoginReplaced':
        return { ...record, valueId: event.valueId, status: undefined };
      case 'torpor.v1.RegistryChecked':
        return { ...record, status: event.status };
      case 'torpor.v1.RegistryCreationUndone':
      case 'torpor.v1.RegistryDeleted':
        return undefined;
    }
  },

  valueIds: ({ valueId }) => [valueId],
};

export const registryView = ({ metadata, host, status }: pb.RegistryRecord): pb.Registry =>
  create(pb.RegistrySchema, { metadata, host, status });
