import { isMessage, type Message } from '@bufbuild/protobuf';
import { Denial } from '#access';
import type { Attempt } from '#authentication';
import { ObjectRefSchema, ResourceMetadataSchema } from '#protocol';
import type { ApiCall, Request } from '../transport/api-call.js';

/** The first resource that a request names. */
function targetOf(request: Message, depth = 2): { atespace?: string; name: string } | undefined {
  if (isMessage(request, ObjectRefSchema) || isMessage(request, ResourceMetadataSchema)) return request;
  const { name, user } = request as { name?: unknown; user?: unknown };
  const named = name || user;
  if (typeof named === 'string') return { name: named };
  const parts = depth > 0 ? Object.values(request).filter((part) => isMessage(part)) : [];
  return parts.map((part) => targetOf(part as Message, depth - 1)).find(Boolean);
}

/** What a denied call tried, for the audit record. It is filed under the atespace in which a right was lacking. */
export function attemptOf(call: ApiCall, request?: Request, error?: unknown): Attempt {
  const target = isMessage(request) ? targetOf(request) : undefined;
  const lacked = error instanceof Denial ? error.permission : undefined;
  const atespace = lacked ? lacked.atespace : target?.atespace;
  return {
    principal: call.principal,
    source: call.peerAddress,
    action: call.method.name,
    resource: lacked?.resource ?? 'api',
    // Otherwise the owner of what was to be used would learn the names of the caller's own things.
    resourceRef: !target?.atespace || target.atespace === atespace ? target?.name : undefined,
    atespace,
  };
}
