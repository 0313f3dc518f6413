import type { IncomingMessage } from 'node:http';
import { Http2ServerRequest } from 'node:http2';
import { hostnameOfAuthority, overridesHost, overridesMethod } from '#egress';
import { endToEnd, type Fields, fieldsOfHeaders, fieldsOfRaw, valuesOf, without } from '#http-fields';
import { badRequest, denied } from './refusals.js';

export type Request = IncomingMessage | Http2ServerRequest;

/** A request as it goes out. Nothing in `path` or `fields` names another host than `hostname`. */
export type RequestHead = {
  method: string;
  hostname: string;
  authority: string;
  path: string;
  fields: Fields;
  hasBody: boolean;
};

const echoingMethod = /\b(TRACE|TRACK)\b/i;

export function headOf(request: Request, dialled: { port: number; secure: boolean }): RequestHead {
  const { method = '', url = '' } = request;
  if (method.toUpperCase() === 'CONNECT')
    throw badRequest('CONNECT is not served. Connect to the host itself, with no proxy set.');
  const isHttp2 = request instanceof Http2ServerRequest;
  const given = isHttp2 ? fieldsOfHeaders(request.headers) : fieldsOfRaw(request.rawHeaders);
  const [, inTarget, rest = url] = /^https?:\/\/([^/?#]*)(.*)$/is.exec(url) ?? [];
  const path = inTarget !== undefined && !rest.startsWith('/') ? `/${rest}` : rest;
  if (!/^(\/[!-~\x80-\xff]*|\*)$/.test(path)) throw badRequest("The request's target is not a path.");

  const authorities = [inTarget ?? [], request.headers[':authority'] ?? [], valuesOf(given, 'host')].flat();
  const [hostname, ...others] = new Set(authorities.map(hostnameOfAuthority));
  if (others.length > 0) throw badRequest('The request names more than one host.');
  if (!hostname)
    throw denied('The request names no host, or an IP address. Egress rules allow DNS names alone.');
  const omitsPort =
    dialled.port === (dialled.secure ? 443 : 80) && !authorities[0]?.endsWith(`:${dialled.port}`);

  const coding = request.headers['transfer-encoding'];
  if (coding && coding.toLowerCase() !== 'chunked')
    throw badRequest('The transfer encoding is not "chunked".');
  return {
    method: method.toUpperCase(),
    hostname,
    authority: omitsPort ? hostname : `${hostname}:${dialled.port}`,
    path,
    fields: without(endToEnd(given), ['host', 'trailer', 'transfer-encoding']),
    hasBody: isHttp2
      ? !request.stream.endAfterHeaders
      : Boolean(coding || Number(request.headers['content-length'])),
  };
}

/** Puts the credentials in place of whatever the program sent under their names. */
export function withCredentials(head: RequestHead, credentials: Fields): RequestHead {
  if (credentials.length === 0) return head;
  const methods = [
    head.method,
    ...head.fields.flatMap(([name, value]) => (overridesMethod(name) ? value : [])),
  ];
  if (methods.some((method) => echoingMethod.test(method)))
    throw denied(`TRACE is not sent to ${head.hostname}, which would send the injected credential back.`);
  const replaced = credentials.map(([name]) => name.toLowerCase());
  const kept = without(head.fields, replaced).filter(([name]) => !overridesHost(name));
  return { ...head, fields: [...kept, ...credentials] };
}
