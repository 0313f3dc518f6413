import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';

/** Headers or trailers as pairs, which keeps their order, case and repeats. */
export type Fields = [name: string, value: string][];

const neverPassedOn = [
  'connection',
  'expect',
  'http2-settings',
  'keep-alive',
  'proxy-authorization',
  'proxy-connection',
  'te',
  'upgrade',
];
const framing = ['content-length', 'transfer-encoding'];

export const fieldsOfRaw = (raw: string[]): Fields =>
  raw.flatMap((name, index): Fields => (index % 2 === 0 ? [[name, raw[index + 1] ?? '']] : []));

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

export const valuesOf = (fields: Fields, lowerCaseName: string): string[] =>
  fields.filter(([name]) => name.toLowerCase() === lowerCaseName).map(([, value]) => value);

export const has = (fields: Fields, lowerCaseName: string): boolean =>
  valuesOf(fields, lowerCaseName).length > 0;

export function without(fields: Fields, lowerCaseNames: string[]): Fields {
  const dropped = new Set(lowerCaseNames);
  return fields.filter(([name]) => !dropped.has(name.toLowerCase()));
}

/** Drops what concerns one connection alone. */
export function endToEnd(fields: Fields): Fields {
  const listed = valuesOf(fields, 'connection').flatMap((value) => value.toLowerCase().split(/\s*,\s*/));
  // A body without its framing header would be read as a second request.
  return without(fields, [...neverPassedOn, ...listed.filter((name) => !framing.includes(name))]);
}
