import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';

/** Headers or trailers as pairs, which keeps their order, case and repeats. */
export type Fields = [name: string, value: string][];

const neverPassedOn = new Set([
  'connection',
  'expect',
  'http2-settings',
  'keep-alive',
  'proxy-authorization',
  'proxy-connection',
  'te',
  'upgrade',
]);
const framing = ['content-length', 'transfer-encoding'];

// Every request through ingress passes here several times, and `flat` and `flatMap` cost ten times a loop.

export function fieldsOfRaw(raw: string[]): Fields {
  const fields: Fields = [];
  for (let at = 0; at < raw.length; at += 2) fields.push([raw[at] ?? '', raw[at + 1] ?? '']);
  return fields;
}

export function rawOf(fields: Fields): string[] {
  const raw: string[] = [];
  for (const [name, value] of fields) raw.push(name, value);
  return raw;
}

/** Leaves out the pseudo-headers of HTTP/2. */
export const fieldsOfHeaders = (headers: IncomingHttpHeaders): Fields =>
  Object.entries(headers)
    .filter(([name]) => !name.startsWith(':'))
    .flatMap(([name, values = []]) => [values].flat().map((value): Fields[number] => [name, value]));

/** Joins repeats, since Node's HTTP/2 refuses them for many names. */
export function headersOf(fields: Fields): OutgoingHttpHeaders {
  const names = new Set(fields.map(([name]) => name.toLowerCase()));
  return Object.fromEntries(
    [...names].map((name) => {
      const values = valuesOf(fields, name);
      return [name, name === 'set-cookie' ? values : values.join(', ')];
    }),
  );
}

const isNamed = (name: string, lowerCaseName: string): boolean =>
  name.length === lowerCaseName.length && name.toLowerCase() === lowerCaseName;

export const valuesOf = (fields: Fields, lowerCaseName: string): string[] =>
  fields.filter(([name]) => isNamed(name, lowerCaseName)).map(([, value]) => value);

export const has = (fields: Fields, lowerCaseName: string): boolean =>
  fields.some(([name]) => isNamed(name, lowerCaseName));

export const without = (fields: Fields, lowerCaseNames: string[]): Fields =>
  fields.filter(([name]) => !lowerCaseNames.some((dropped) => isNamed(name, dropped)));

/** Drops what concerns one connection alone. */
export function endToEnd(fields: Fields): Fields {
  const listed = new Set(
    valuesOf(fields, 'connection')
      .join(',')
      .toLowerCase()
      .split(/\s*,\s*/),
  );
  // A body without its framing header would be read as a second request.
  for (const name of framing) listed.delete(name);
  return fields.filter(([name]) => {
    const lowerCaseName = name.toLowerCase();
    return !neverPassedOn.has(lowerCaseName) && !listed.has(lowerCaseName);
  });
}

/** Only a timer may send these. A CGI, PHP or WSGI program may read another mark, such as "." or "_", as a hyphen. */
export const isTimerHeader = (name: string): boolean => /^torpor[^a-z0-9]timer[^a-z0-9]/i.test(name);
