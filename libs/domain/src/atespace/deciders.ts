import { create } from '@bufbuild/protobuf';
import type { TorporError } from '#errors';
import * as pb from '#protocol';
import { checkGuards, checkNameIsFree, type Guards, preconditionFailed } from '../failures.js';
import type { Identity } from '../kind.js';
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
  return atespace.closedBy ? [] : [create(pb.AtespaceClosedSchema, { operationId: command.operationId })];
}

export function finishDeletion(
  atespace: pb.AtespaceRecord | undefined,
  command: { operationId: string; empty: boolean },
): AtespaceEvent[] {
  if (atespace?.closedBy !== command.operationId) return [];
  return [command.empty ? create(pb.AtespaceDeletedSchema) : create(pb.AtespaceReopenedSchema)];
}

export const hold = (atespace: pb.AtespaceRecord, reason: string): AtespaceEvent[] =>
  atespace.hold?.reason === reason ? [] : [create(pb.AtespaceHeldSchema, { reason })];

export const release = (atespace: pb.AtespaceRecord): AtespaceEvent[] =>
  atespace.hold ? [create(pb.AtespaceReleasedSchema)] : [];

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
