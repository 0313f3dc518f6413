import { create } from '@bufbuild/protobuf';
import type { Timestamp } from '@bufbuild/protobuf/wkt';
import { type Failure, TorporError } from '#errors';
import * as pb from '#protocol';
import { checkGuards, checkNameIsFree, describe, type Guards } from '../failures.js';
import { type Identity, identityOf, present } from '../kind.js';
import { settlingBy } from '../settlement.js';
import { headOf, numberOf, type ValueSetEvent, type ValueSetKind } from './value-set-kind.js';

const keptVersions = 20;

export type Authorship = { principal: string; createTime: Timestamp };

/** Values that are in the vault already. */
export type NewValues = Authorship & { valueId: string; keys: string[] };

const storedOf = (
  version: bigint,
  { valueId, keys, principal, createTime }: NewValues,
  rolledBackTo?: bigint,
): pb.StoredVersion =>
  create(pb.StoredVersionSchema, {
    valueId,
    version: { version, keys: keys.toSorted(), principal, createTime, rolledBackTo },
  });

export function reserve(
  kind: ValueSetKind,
  current: pb.ValueSetRecord | undefined,
  command: { identity: Identity; values: NewValues },
): ValueSetEvent[] {
  checkNameIsFree(kind, current);
  return [create(kind.events.reserved, { metadata: command.identity, stored: storedOf(1n, command.values) })];
}

export function settle(
  kind: ValueSetKind,
  record: pb.ValueSetRecord,
  refusal: Failure | undefined,
): ValueSetEvent[] {
  return settlingBy(kind.events.created, kind.events.undone)(record, refusal);
}

/** The values were found to differ from those of the version `after`, which says nothing about a later one. */
export function update(
  kind: ValueSetKind,
  record: pb.ValueSetRecord,
  command: { after: bigint; values: NewValues; guards?: Guards },
): ValueSetEvent[] {
  checkGuards(kind, record, command.guards);
  if (numberOf(headOf(record)) === command.after)
    return append(kind, record, storedOf(command.after + 1n, command.values));
  throw new TorporError({
    code: 'ABORTED',
    reason: 'TOO_MANY_WRITERS',
    message: `Other callers are changing the ${describe(kind, identityOf(record))}. Try again.`,
  });
}

/** The new version shares the earlier one's values. */
export function rollBack(
  kind: ValueSetKind,
  record: pb.ValueSetRecord,
  command: Authorship & { version: bigint },
): ValueSetEvent[] {
  const { valueId, version } = versionOf(kind, record, command.version);
  const head = numberOf(headOf(record));
  if (command.version === head) return [];
  const values = { ...command, valueId, keys: present(version).keys };
  return append(kind, record, storedOf(head + 1n, values, command.version));
}

export function remove(kind: ValueSetKind, record: pb.ValueSetRecord, guards?: Guards): ValueSetEvent[] {
  checkGuards(kind, record, guards);
  return [create(kind.events.deleted, { stack: record.stack })];
}

/** 0 means the present one. */
export function versionOf(kind: ValueSetKind, record: pb.ValueSetRecord, version: bigint): pb.StoredVersion {
  const found = version ? record.versions.find((stored) => numberOf(stored) === version) : headOf(record);
  if (found) return found;
  const [oldest, newest] = [numberOf(present(record.versions.at(-1))), numberOf(headOf(record))];
  throw new TorporError({
    code: 'NOT_FOUND',
    reason: 'NO_SUCH_VERSION',
    message:
      `The ${describe(kind, identityOf(record))} has no version ${version}. ` +
      (oldest === newest ? `It has only version ${newest}.` : `Its versions are ${oldest} to ${newest}.`),
  });
}

function append(kind: ValueSetKind, record: pb.ValueSetRecord, stored: pb.StoredVersion): ValueSetEvent[] {
  const kept = [stored, ...record.versions].slice(0, keptVersions);
  const releasedValueIds = record.versions
    .map(({ valueId }) => valueId)
    .filter((id) => !kept.some(({ valueId }) => valueId === id));
  const oldestVersion = numberOf(present(kept.at(-1)));
  return [create(kind.events.updated, { stored, oldestVersion, releasedValueIds })];
}
