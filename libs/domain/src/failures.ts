import { create } from '@bufbuild/protobuf';
import { type Failure, statusCodes, TorporError } from '#errors';
import { type OperationFailure, OperationFailureSchema } from '#protocol';
import { formatRef, identityOf, present, type Ref, type ResourceRecord } from './kind.js';

type Named = { name: string };

/** What a caller may demand of a resource before changing it. An empty or zero value demands nothing. */
export type Guards = { uid?: string; version?: bigint };

/** As in `actor "demo/counter"`. */
export const describe = (kind: Named, ref: Ref): string => `${kind.name} "${formatRef(ref)}"`;

export const notFound = (kind: Named, ref: Ref): TorporError =>
  new TorporError({ code: 'NOT_FOUND', reason: 'NOT_FOUND', message: `There is no ${describe(kind, ref)}.` });

export const isVisible = <State extends ResourceRecord>(state: State | undefined): state is State =>
  state !== undefined && !state.pending;

/** The resource, if callers can see it. A ref with a uid means that incarnation alone. */
export function existing<State extends ResourceRecord>(
  kind: Named,
  ref: Ref & { uid?: string },
  state: State | undefined,
): State {
  if (!isVisible(state) || (ref.uid && ref.uid !== state.metadata?.uid)) throw notFound(kind, ref);
  return state;
}

export function checkNameIsFree(kind: Named, state: ResourceRecord | undefined): void {
  if (!state) return;
  throw new TorporError({
    code: 'ALREADY_EXISTS',
    reason: 'ALREADY_EXISTS',
    message: `The ${describe(kind, identityOf(state))} exists already. Choose another name, or delete it first.`,
  });
}

export function checkGuards(kind: Named, state: Pick<ResourceRecord, 'metadata'>, guards: Guards = {}): void {
  const metadata = present(state.metadata);
  for (const field of ['uid', 'version'] as const) {
    if (!guards[field] || guards[field] === metadata[field]) continue;
    throw new TorporError({
      code: 'ABORTED',
      reason: `${field.toUpperCase()}_MISMATCH`,
      message:
        `The ${describe(kind, metadata)} has the ${field} ${metadata[field]}, not ${guards[field]}. ` +
        'Read it again, then retry.',
    });
  }
}

export const immutable = (path: string): TorporError =>
  new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'IMMUTABLE_FIELD',
    message: `${path}: cannot be changed. Send it as it is stored.`,
  });

export const preconditionFailed = (reason: string, message: string): TorporError =>
  new TorporError({ code: 'FAILED_PRECONDITION', reason, message });

export const recordFailure = ({ code, reason, message }: Failure): OperationFailure =>
  create(OperationFailureSchema, { code, reason, message });

export const recordedError = ({ code, reason, message }: OperationFailure): TorporError =>
  new TorporError({ code: statusCodes.find((known) => known === code) ?? 'UNKNOWN', reason, message });
