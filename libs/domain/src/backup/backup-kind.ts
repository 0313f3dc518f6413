import { create, type MessageShape } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { globalRef, type Kind, present, unexpectedEvent } from '../kind.js';

const eventSchemas = [
  pb.BackupStartedSchema,
  pb.BackupRenewedSchema,
  pb.BackupFinishedSchema,
  pb.BackupAbandonedSchema,
  pb.BackupExpiredSchema,
  pb.BackupRestoredSchema,
] as const;

export type BackupEvent = MessageShape<(typeof eventSchemas)[number]>;

export const allBackups = globalRef('all');

/** One record for all backups, so that one read tells whether anything may be deleted. */
export const backupKind: Kind<pb.BackupsRecord, BackupEvent> = {
  name: 'backup',
  owner: 'installation',
  stateSchema: pb.BackupsRecordSchema,
  eventSchemas,

  begin(event) {
    if (event.$typeName !== 'torpor.v1.BackupStarted') throw unexpectedEvent(event);
    const underWay = { [event.backupId]: present(event.expireTime) };
    return create(pb.BackupsRecordSchema, { metadata: event.metadata, underWay });
  },

  evolve(record, event) {
    const { [event.backupId]: _, ...others } = record.underWay;
    switch (event.$typeName) {
      case 'torpor.v1.BackupStarted':
      case 'torpor.v1.BackupRenewed':
        return { ...record, underWay: { ...others, [event.backupId]: present(event.expireTime) } };
      case 'torpor.v1.BackupFinished':
      case 'torpor.v1.BackupAbandoned':
      case 'torpor.v1.BackupExpired':
        return { ...record, underWay: others };
      case 'torpor.v1.BackupRestored':
        return { ...record, underWay: {} };
    }
  },
};

export const backupsUnderWay = (record: pb.BackupsRecord | undefined): string[] =>
  Object.keys(record?.underWay ?? {});
