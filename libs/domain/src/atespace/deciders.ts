import { create } from '@bufbuild/protobuf';
import type { TorporError } from '#errors';
import * as pb from '#protocol';
import { checkGuards, checkNameIsFree, type Guards, preconditionFailed } from '../failures.js';
import type { Identity } from '../kind.js';
import { goldenAtespace } from '../template/golden.js';
import { type AtespaceEvent, atespaceKind } from './atespace-kind.js';

export function createAtespace(current: pb.AtespaceRecord | undefined, identity: Identity): AtespaceEvent[] {
  checkNameIsFree(atespaceKind, current);
  return [create(pb.AtespaceCreatedSchema, { metadata: identity })];
}

/** Closing comes before the search for children, so that none can slip in behind the search. */
export function close(
  atespace: pb.AtespaceRecord,
  command: { operationId: string; guards?: Guards },
): AtespaceEvent[] {
  checkGuards(atespaceKind, atespace, command.guards);
  checkNotPurging(atespace);
  return atespace.closedBy ? [] : [create(pb.AtespaceClosedSchema, { operationId: command.operationId })];
}

export function finishDeletion(
  atespace: pb.AtespaceRecord | undefined,
  command: { operationId: string; empty: boolean },
): AtespaceEvent[] {
  if (atespace?.closedBy !== command.operationId || atespace.purging) return [];
  return [command.empty ? create(pb.AtespaceDeletedSchema) : create(pb.AtespaceReopenedSchema)];
}

export function checkMayBePurged(atespace: pb.AtespaceRecord, guards?: Guards): void {
  checkGuards(atespaceKind, atespace, guards);
  if (atespace.metadata?.name === goldenAtespace)
    throw preconditionFailed(
      'ATESPACE_RESERVED',
      `The atespace ${goldenAtespace} is Torpor's own, and cannot be purged.`,
    );
}

/** It takes over from a deletion under way. The hold keeps requests from waking what is about to go. */
export function startPurge(
  atespace: pb.AtespaceRecord,
  { operationId, guards }: { operationId: string; guards?: Guards },
): AtespaceEvent[] {
  checkMayBePurged(atespace, guards);
  if (atespace.purging) return [];
  return [...hold(atespace, 'It is being purged.'), create(pb.AtespacePurgeStartedSchema, { operationId })];
}

export const finishPurge = (atespace: pb.AtespaceRecord): AtespaceEvent[] =>
  atespace.purging ? [create(pb.AtespaceDeletedSchema)] : [];

export function checkNotPurging({ metadata, purging }: pb.AtespaceRecord): void {
  if (purging)
    throw preconditionFailed('ATESPACE_CLOSED', `The atespace "${metadata?.name}" is being purged.`);
}

export const hold = (atespace: pb.AtespaceRecord, reason: string): AtespaceEvent[] =>
  atespace.hold?.reason === reason ? [] : [create(pb.AtespaceHeldSchema, { reason })];

export function release(atespace: pb.AtespaceRecord): AtespaceEvent[] {
  checkNotPurging(atespace);
  return atespace.hold ? [create(pb.AtespaceReleasedSchema)] : [];
}

/** Why nothing can be created in the atespace, if that is so. */
export function refusalOfChild(
  name: string,
  atespace: pb.AtespaceRecord | undefined,
): TorporError | undefined {
  if (!atespace) {
    return preconditionFailed('ATESPACE_MISSING', `There is no atespace "${name}". Create it first.`);
  }
  if (!atespace.closedBy) return undefined;
  return preconditionFailed('ATESPACE_CLOSED', `The atespace "${name}" is being deleted.`);
}

export const notEmpty = (name: string, child: string): TorporError =>
  preconditionFailed(
    'ATESPACE_NOT_EMPTY',
    `Cannot delete the atespace "${name}": it holds the ${child}. Delete all that it holds first.`,
  );
