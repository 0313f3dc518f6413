import type { TorporClient } from './connect.js';
import { invalidArgument } from './failures.js';
import type { Ingress } from './ingress.js';

export type Ref = { atespace: string; name: string };

/** "ATESPACE/NAME", or a bare name in the client's atespace. */
export type Name = string | Ref;

export type Cancellable = { signal?: AbortSignal };

/** What the handles of one client share. */
export type Context = {
  api: TorporClient;
  ingress: Ingress;
  atespace?: string;
  /** As in RetryOptions. */
  attempts?: number;
  reconnectMs: number;
};

export function resolveName(given: Name, defaultAtespace: string | undefined): Ref {
  if (typeof given === 'object' && given) return { atespace: given.atespace, name: given.name };
  const [, atespace = defaultAtespace, name] = /^(?:([^/]+)\/)?([^/]+)$/.exec(given ?? '') ?? [];
  if (!name) throw invalidArgument('INVALID_NAME', `${JSON.stringify(given)} is not NAME or ATESPACE/NAME.`);
  if (atespace) return { atespace, name };
  throw invalidArgument(
    'INVALID_NAME',
    `Say which atespace "${name}" is in: write "ATESPACE/${name}", or give the client the option "atespace".`,
  );
}

export const formatName = (ref: Ref | undefined): string => `${ref?.atespace}/${ref?.name}`;

/** A field that the server always sets, though its type says that it may be absent. */
export function answered<Field>(field: Field | undefined): Field {
  if (field === undefined) throw new Error('The answer of the server is incomplete.');
  return field;
}
