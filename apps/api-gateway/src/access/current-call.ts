import { create } from '@bufbuild/protobuf';
import type { Scope } from '#access';
import type { Access } from '#authentication';
import { present } from '#domain';
import { currentCallContext } from '#messaging';
import { type Mandate, MandateSchema } from '#protocol';
import type { ApiCall } from '../transport/api-call.js';

export const currentCall = (): ApiCall => present(currentCallContext()) as ApiCall;

/** For a handler that has more to ask than its method's rule did. */
export const currentAccess = (): Access => present(currentCall().access);

/** The atespaces that this call may show, if its rule is `needWhereVisible` and names none. */
export const currentScope = (): Scope | undefined => currentCall().scope;

/** The caller, with the rights that this call was let in by. */
export function currentMandate(): Mandate {
  const { principal, user, userUid } = currentAccess().caller;
  const rights = present(currentCall().needs).map(({ resource, verb, atespace }) => ({
    resource,
    verb,
    atespace,
  }));
  return create(MandateSchema, { principal, user, userUid, rights });
}
