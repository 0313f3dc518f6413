import type { IncomingHttpHeaders } from 'node:http';
import type { Ref } from '#domain';
import { TorporError } from '#errors';
import type { Caller } from './callers/caller.js';
import { tokenHeader } from './fields.js';

/** Where a request asks to go, and by what right. Without a port, the actor's settings name it. */
export type Target = { actor: Ref; token: string | undefined; source: string; port?: number };

const actorHeader = 'ate-target-actor';
const shortName = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;

/** Inside a CONNECT, a request has that one's port, and its actor and token unless its headers name others. */
export function targetOf({ headers, source }: Caller, domain: string, connect: Target | undefined): Target {
  return {
    actor: connect && headers[actorHeader] === undefined ? connect.actor : actorOf(headers, domain),
    token: headers[tokenHeader]?.toString() ?? connect?.token,
    source,
    port: connect?.port,
  };
}

export function connectTargetOf({ path, headers, source }: Caller, domain: string): Target {
  const port = Number(/:(\d{1,5})$/.exec(path)?.[1]);
  if (!(port >= 1 && port <= 65535)) throw badConnect('it must name HOST:PORT, with a port from 1 to 65535');
  return {
    actor: actorOf({ ...headers, host: path }, domain),
    token: headers[tokenHeader]?.toString(),
    source,
    port,
  };
}

export const badConnect = (why: string): TorporError =>
  new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'BAD_CONNECT',
    message: `This CONNECT cannot be served: ${why}.`,
  });

/** The actor that a request names, by its header or else by its host. */
function actorOf(headers: IncomingHttpHeaders, domain: string): Ref {
  const named = headers[actorHeader];
  const parts =
    named === undefined ? labelsBefore(domain, headers.host ?? '').reverse() : String(named).split('/');
  const [atespace = '', name = ''] = parts;
  if (parts.length === 2 && shortName.test(atespace) && shortName.test(name)) return { atespace, name };
  throw new TorporError({
    code: 'NOT_FOUND',
    reason: 'NO_TARGET',
    message: `Name an actor by the header "${actorHeader}: ATESPACE/NAME", or by the host NAME.ATESPACE.${domain}.`,
  });
}

function labelsBefore(domain: string, host: string): string[] {
  const hostname = host.toLowerCase().replace(/\.?(:\d*)?$/, '');
  return hostname.endsWith(`.${domain}`) ? hostname.slice(0, -domain.length - 1).split('.') : [];
}
