import { create, equals } from '@bufbuild/protobuf';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import {
  checkGuards,
  checkNameIsFree,
  type Guards,
  immutable,
  notFound,
  preconditionFailed,
} from '../failures.js';
import { globalRef, present } from '../kind.js';
import { checkLeastCapacity } from './capacity.js';
import { capabilitiesOf, isPortable, unsupported } from './drivers.js';
import {
  nameOfClass,
  type StorageClassEvent,
  storageClassesRef,
  storageClassKind,
} from './storage-class-kind.js';

type Stored = pb.StorageClassesRecord | undefined;

/** Stands for the default class, since a template has to name one. */
export const defaultAlias = 'default';
const classLimit = 64;

const firstClasses = [
  create(pb.StorageClassSchema, {
    metadata: { name: 'standard', uid: '00000000-0000-4000-8000-000000000001', version: 1n },
    driver: 'store',
    isDefault: true,
  }),
];

export const classesIn = (record: Stored): pb.StorageClass[] => record?.classes ?? firstClasses;

export const find = (record: Stored, name: string): pb.StorageClass | undefined =>
  classesIn(record).find((each) =>
    name && name !== defaultAlias ? nameOfClass(each) === name : each.isDefault,
  );

export function get(record: Stored, name: string): pb.StorageClass {
  const found = find(record, name);
  if (found) return found;
  throw notFound(storageClassKind, globalRef(name));
}

/** For the field at `path`, which refers to one. */
export function named(record: Stored, name: string, path: string): pb.StorageClass {
  const found = find(record, name);
  if (found) return found;
  const missing = name && name !== defaultAlias ? `storage class "${name}"` : 'default storage class';
  const names = classesIn(record).map(nameOfClass).join(', ');
  throw preconditionFailed(
    'STORAGE_CLASS_MISSING',
    `${path}: there is no ${missing}. Have the operator create it${names && `, or use one of: ${names}`}.`,
  );
}

export const view = (storageClass: pb.StorageClass): pb.StorageClass => ({
  ...storageClass,
  status: capabilitiesOf(storageClass),
});

export function add(record: Stored, given: pb.StorageClass, uid: string): StorageClassEvent[] {
  const name = nameOfClass(given);
  if (name === defaultAlias) {
    const message = `storage_class.metadata.name: "${name}" stands for the default class. Choose another, and set isDefault.`;
    throw new TorporError({ code: 'INVALID_ARGUMENT', reason: 'NAME_RESERVED', message });
  }
  checkNameIsFree(storageClassKind, find(record, name));
  if (classesIn(record).length >= classLimit) {
    const message = `There are ${classLimit} storage classes, which is the most. Delete one first.`;
    throw new TorporError({ code: 'RESOURCE_EXHAUSTED', reason: 'TOO_MANY_STORAGE_CLASSES', message });
  }
  const storageClass = { ...given, metadata: create(pb.ResourceMetadataSchema, { name, uid }) };
  return [...makingWayFor(record, storageClass), create(pb.StorageClassCreatedSchema, { storageClass })];
}

export function update(record: Stored, given: pb.StorageClass): StorageClassEvent[] {
  const stored = get(record, nameOfClass(given));
  checkGuards(storageClassKind, stored, given.metadata);
  if (given.driver !== stored.driver) throw immutable('storage_class.driver');
  const storageClass = { ...given, metadata: stored.metadata };
  if (equals(pb.StorageClassSchema, stored, storageClass)) return [];
  return [...makingWayFor(record, storageClass), create(pb.StorageClassUpdatedSchema, { storageClass })];
}

export function remove(record: Stored, name: string, guards?: Guards): StorageClassEvent[] {
  const stored = get(record, name);
  checkGuards(storageClassKind, stored, guards);
  return [...initializing(record), create(pb.StorageClassDeletedSchema, { name: nameOfClass(stored) })];
}

export const inUse = (storageClass: pb.StorageClass, volume: string): TorporError =>
  preconditionFailed(
    'STORAGE_CLASS_IN_USE',
    `Cannot delete the storage class "${nameOfClass(storageClass)}": the volume "${volume}" was made of it. ` +
      'Delete its volumes first, or use force (--force), which leaves them working.',
  );

function makingWayFor(record: Stored, storageClass: pb.StorageClass): StorageClassEvent[] {
  if (!isPortable(storageClass) && storageClass.storageLocation)
    throw unsupported(
      'storage_class.storage_location',
      storageClass,
      'keeps nothing in a store. Leave it out.',
    );
  if (storageClass.maxCapacity) checkLeastCapacity('storage_class.max_capacity', storageClass.maxCapacity);
  const demoted = classesIn(record).filter(
    (each) => storageClass.isDefault && each.isDefault && each.metadata?.uid !== storageClass.metadata?.uid,
  );
  return [
    ...initializing(record),
    ...demoted.map((each) =>
      create(pb.StorageClassUpdatedSchema, { storageClass: { ...each, isDefault: false } }),
    ),
  ];
}

function initializing(record: Stored): StorageClassEvent[] {
  if (record) return [];
  const metadata = { ...storageClassesRef, uid: present(firstClasses[0]?.metadata).uid };
  return [create(pb.StorageClassesInitializedSchema, { metadata, storageClasses: firstClasses })];
}
