import { create, type MessageShape } from '@bufbuild/protobuf';
import type { Timestamp } from '@bufbuild/protobuf/wkt';
import * as pb from '#protocol';
import { globalRef, type Kind, present, type Ref, unexpectedEvent } from '../kind.js';

const eventSchemas = [
  pb.StorageClassesInitializedSchema,
  pb.StorageClassCreatedSchema,
  pb.StorageClassUpdatedSchema,
  pb.StorageClassDeletedSchema,
] as const;

export type StorageClassEvent = MessageShape<(typeof eventSchemas)[number]>;

/** One record has them all, so that a new default and the demotion of the old one are one write. */
export const storageClassesRef: Ref = globalRef('all');

export const nameOfClass = ({ metadata }: pb.StorageClass): string => present(metadata).name;

export const storageClassKind: Kind<pb.StorageClassesRecord, StorageClassEvent> = {
  name: 'storage-class',
  owner: 'installation',
  stateSchema: pb.StorageClassesRecordSchema,
  eventSchemas,

  begin(event) {
    if (event.$typeName !== 'torpor.v1.StorageClassesInitialized') throw unexpectedEvent(event);
    return create(pb.StorageClassesRecordSchema, { metadata: event.metadata, classes: event.storageClasses });
  },

  evolve(record, event, time) {
    if (event.$typeName === 'torpor.v1.StorageClassesInitialized') throw unexpectedEvent(event);
    const name =
      event.$typeName === 'torpor.v1.StorageClassDeleted'
        ? event.name
        : nameOfClass(present(event.storageClass));
    const others = record.classes.filter((each) => nameOfClass(each) !== name);
    if (event.$typeName === 'torpor.v1.StorageClassDeleted') return { ...record, classes: others };
    const classes = [...others, written(present(event.storageClass), time)];
    return { ...record, classes: classes.sort((a, b) => (nameOfClass(a) < nameOfClass(b) ? -1 : 1)) };
  },
};

function written(storageClass: pb.StorageClass, time: Timestamp): pb.StorageClass {
  const metadata = present(storageClass.metadata);
  const times = { createTime: metadata.createTime ?? time, updateTime: time };
  return { ...storageClass, metadata: { ...metadata, ...times, version: metadata.version + 1n } };
}
