import type { IncomingHttpHeaders } from 'node:http';
import type { Ref } from '#domain';
import { TorporError } from '#errors';

const shortName = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;

/** The actor that a request names, by its header or else by its host. */
export function targetOf(headers: IncomingHttpHeaders, domain: string): Ref {
  const named = headers['ate-target-actor'];
  const parts =
    named === undefined ? labelsBefore(domain, headers.host ?? '').reverse() : String(named).split('/');
  const [atespace = '', name = ''] = parts;
  if (parts.length === 2 && shortName.test(atespace) && shortName.test(name)) return { atespace, name };
  throw new TorporError({
    code: 'NOT_FOUND',
    reason: 'NO_TARGET',
    message: `Name an actor by the header "ate-target-actor: ATESPACE/NAME", or by the host NAME.ATESPACE.${domain}.`,
  });
}

function labelsBefore(domain: string, host: string): string[] {
  const hostname = host.toLowerCase().replace(/\.?(:\d*)?$/, '');
  return hostname.endsWith(`.${domain}`) ? hostname.slice(0, -domain.length - 1).split('.') : [];
}
