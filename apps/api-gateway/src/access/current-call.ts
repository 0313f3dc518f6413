import type { Scope } from '#access';
import type { Access } from '#authentication';
import { present } from '#domain';
import { currentCallContext } from '#messaging';
import type { ApiCall } from '../transport/api-call.js';

export const currentCall = (): ApiCall => present(currentCallContext()) as ApiCall;

/** For a handler that has more to ask than its method's rule did. */
export const currentAccess = (): Access => present(currentCall().access);

/** The atespaces that this call may show, if its rule is `needWhereVisible` and names none. */
export const currentScope = (): Scope | undefined => currentCall().scope;
