import { create, isMessage, type MessageShape } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type Kind, present, unexpectedEvent } from '../kind.js';

// Secrets and config maps are both "value sets": keys with values, in versions. The values are in the vault.

const secretEvents = {
  reserved: pb.SecretReservedSchema,
  created: pb.SecretCreatedSchema,
  undone: pb.SecretCreationUndoneSchema,
  updated: pb.SecretUpdatedSchema,
  deleted: pb.SecretDeletedSchema,
};

const configMapEvents = {
  reserved: pb.ConfigMapReservedSchema,
  created: pb.ConfigMapCreatedSchema,
  undone: pb.ConfigMapCreationUndoneSchema,
  updated: pb.ConfigMapUpdatedSchema,
  deleted: pb.ConfigMapDeletedSchema,
};

type Events = typeof secretEvents | typeof configMapEvents;

export type ValueSetEvent = MessageShape<Events[keyof Events]>;

export type ValueSetKind = Kind<pb.ValueSetRecord, ValueSetEvent> & { events: Events };

const valueSetKind = (name: string, events: Events): ValueSetKind => ({
  name,
  events,
  owner: 'atespace',
  stateSchema: pb.ValueSetRecordSchema,
  eventSchemas: Object.values(events),

  begin(event) {
    if (!isMessage(event, events.reserved)) throw unexpectedEvent(event);
    const versions = [present(event.stored)];
    return create(pb.ValueSetRecordSchema, {
      metadata: event.metadata,
      versions,
      stack: event.stack,
      pending: true,
    });
  },

  evolve(record, event) {
    if (isMessage(event, events.reserved)) throw unexpectedEvent(event);
    if (isMessage(event, events.created)) return { ...record, pending: false };
    if (!isMessage(event, events.updated)) return undefined;
    const kept = record.versions.filter((stored) => numberOf(stored) >= event.oldestVersion);
    return { ...record, versions: [present(event.stored), ...kept] };
  },

  valueIds: ({ versions }) => versions.map(({ valueId }) => valueId),
});

export const secretKind = valueSetKind('secret', secretEvents);
export const configMapKind = valueSetKind('configmap', configMapEvents);

export const numberOf = ({ version }: pb.StoredVersion): bigint => present(version).version;

export const headOf = ({ versions }: pb.ValueSetRecord): pb.StoredVersion => present(versions[0]);

/** All that a secret shows without a reveal. */
export const valueSetView = (
  record: pb.ValueSetRecord,
  { version }: pb.StoredVersion = headOf(record),
): { metadata?: pb.ResourceMetadata; status?: pb.ValueVersion } => ({
  metadata: record.metadata,
  status: version,
});
