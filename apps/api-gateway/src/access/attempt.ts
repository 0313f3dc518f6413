import { isMessage } from '@bufbuild/protobuf';
import { Denial } from '#access';
import type { Attempt } from '#authentication';
import { patternOf } from '#messaging';
import { actionOf, namesIn, resourceOf } from '../audit/descriptions.js';
import type { ApiCall, Request } from '../transport/api-call.js';

/** What a denied call tried, for the audit record. It is filed under the atespace in which a right was lacking. */
export function attemptOf(call: ApiCall, request?: Request, error?: unknown): Attempt {
  const target = isMessage(request) ? namesIn(request).target : undefined;
  const lacked = error instanceof Denial ? error.permission : undefined;
  const atespace = lacked ? lacked.atespace : target?.atespace;
  return {
    principal: call.principal,
    source: call.peerAddress,
    method: patternOf(call.method),
    action: actionOf(call.method),
    resource: lacked?.resource ?? resourceOf(call.method),
    // Otherwise the owner of what was to be used would learn the names of the caller's own things.
    resourceRef: !target?.atespace || target.atespace === atespace ? target?.name : undefined,
    atespace,
  };
}
