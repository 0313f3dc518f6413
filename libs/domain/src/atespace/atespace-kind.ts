import { create, type MessageShape } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type Kind, unexpectedEvent } from '../kind.js';

const eventSchemas = [
  pb.AtespaceCreatedSchema,
  pb.AtespaceClosedSchema,
  pb.AtespaceReopenedSchema,
  pb.AtespacePurgeStartedSchema,
  pb.AtespaceDeletedSchema,
  pb.AtespaceHeldSchema,
  pb.AtespaceReleasedSchema,
  pb.AtespaceQuotaAppliedSchema,
  pb.AtespaceQuotaRemovedSchema,
  pb.AtespaceStorageMeasuredSchema,
] as const;

export type AtespaceEvent = MessageShape<(typeof eventSchemas)[number]>;

export const atespaceKind: Kind<pb.AtespaceRecord, AtespaceEvent> = {
  name: 'atespace',
  owner: 'installation',
  stateSchema: pb.AtespaceRecordSchema,
  eventSchemas,

  begin(event) {
    if (event.$typeName !== 'torpor.v1.AtespaceCreated') throw unexpectedEvent(event);
    return create(pb.AtespaceRecordSchema, { metadata: event.metadata });
  },

  evolve(atespace, event, time) {
    switch (event.$typeName) {
      case 'torpor.v1.AtespaceCreated':
        throw unexpectedEvent(event);
      case 'torpor.v1.AtespaceClosed':
        return { ...atespace, closedBy: event.operationId };
      case 'torpor.v1.AtespaceReopened':
        return { ...atespace, closedBy: '' };
      case 'torpor.v1.AtespacePurgeStarted':
        return { ...atespace, closedBy: event.operationId, purging: true };
      case 'torpor.v1.AtespaceHeld':
        return { ...atespace, hold: create(pb.HoldSchema, { reason: event.reason, since: time }) };
      case 'torpor.v1.AtespaceReleased':
        return { ...atespace, hold: undefined };
      case 'torpor.v1.AtespaceQuotaApplied':
        return { ...atespace, quota: event.quota };
      case 'torpor.v1.AtespaceQuotaRemoved':
        return { ...atespace, quota: undefined };
      case 'torpor.v1.AtespaceStorageMeasured':
        return { ...atespace, storedBytes: event.bytes };
      case 'torpor.v1.AtespaceDeleted':
        return undefined;
    }
  },
};

export const atespaceView = ({ metadata }: pb.AtespaceRecord): pb.Atespace =>
  create(pb.AtespaceSchema, { metadata });
