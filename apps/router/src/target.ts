import type { IncomingHttpHeaders } from 'node:http';
import type { Ref } from '#domain';
import { keyField, keyOfRequest } from '#egress';
import { TorporError } from '#errors';
import { shortNamePattern } from '#text';
import type { Caller } from './callers/caller.js';
import { tokenHeader } from './fields.js';
import type { Seat } from './stacks/seats.js';

/** By what right a request asks, and for which port. Without one, the actor's settings name it. */
type Asking = { token: string | undefined; source: string; port?: number };

type Addressee = { actor: Ref } | { stack: Ref; role: string };

/** Where a request is to go. It has a seat if the actor was chosen among a role's members. */
export type Target = Asking & { actor: Ref; seat?: Seat };

export type RoleTarget = Asking & { stack: Ref; role: string; key: string | undefined };

export type AnyTarget = Target | RoleTarget;

const actorHeader = 'ate-target-actor';
const roleHeader = 'torpor-target-role';

/** Inside a CONNECT, a request has that one's port, and its addressee, token and key unless it names others. */
export function targetOf(caller: Caller, domain: string, connect: AnyTarget | undefined): AnyTarget {
  const { headers, source } = caller;
  const namesAnother = headers[actorHeader] !== undefined || headers[roleHeader] !== undefined;
  const addressee = connect && !namesAnother ? connect : addresseeOf(headers, domain);
  const asking = { token: headers[tokenHeader]?.toString() ?? connect?.token, source, port: connect?.port };
  if ('actor' in addressee) return { actor: addressee.actor, ...asking };
  const key = keyOf(caller) ?? (connect && 'key' in connect ? connect.key : undefined);
  return { ...addressee, ...asking, key };
}

export function connectTargetOf(caller: Caller, domain: string): AnyTarget {
  const { path, headers, source } = caller;
  const port = Number(/:(\d{1,5})$/.exec(path)?.[1]);
  if (!(port >= 1 && port <= 65535)) throw badConnect('it must name HOST:PORT, with a port from 1 to 65535');
  const addressee = addresseeOf({ ...headers, host: path }, domain);
  const asking = { token: headers[tokenHeader]?.toString(), source, port };
  return 'actor' in addressee ? { ...addressee, ...asking } : { ...addressee, ...asking, key: keyOf(caller) };
}

export const badConnect = (why: string): TorporError =>
  new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'BAD_CONNECT',
    message: `This CONNECT cannot be served: ${why}.`,
  });

const keyOf = ({ headers, path }: Caller): string | undefined =>
  keyOfRequest(headers[keyField]?.toString(), path);

/** The actor or the role that a request names, by a header or else by its host. */
function addresseeOf(headers: IncomingHttpHeaders, domain: string): Addressee {
  const [actor, role] = [headers[actorHeader], headers[roleHeader]];
  const named = actor ?? role;
  const parts =
    named === undefined ? labelsBefore(domain, headers.host ?? '').reverse() : String(named).split('/');
  const [atespace = '', name = '', third = ''] = parts;
  if (parts.every((part) => shortNamePattern.test(part))) {
    if (parts.length === 2 && (actor !== undefined || role === undefined))
      return { actor: { atespace, name } };
    if (parts.length === 3 && actor === undefined) return { stack: { atespace, name }, role: third };
  }
  throw new TorporError({
    code: 'NOT_FOUND',
    reason: 'NO_TARGET',
    message:
      `Name an actor by the header "${actorHeader}: ATESPACE/NAME", or by the host NAME.ATESPACE.${domain}. ` +
      `Name a stack's role by "${roleHeader}: ATESPACE/STACK/ROLE", or by ROLE.STACK.ATESPACE.${domain}.`,
  });
}

function labelsBefore(domain: string, host: string): string[] {
  const hostname = host.toLowerCase().replace(/\.?(:\d*)?$/, '');
  return hostname.endsWith(`.${domain}`) ? hostname.slice(0, -domain.length - 1).split('.') : [];
}
