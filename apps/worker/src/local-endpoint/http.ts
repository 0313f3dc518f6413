import type { IncomingMessage, ServerResponse } from 'node:http';
import {
  type DescMessage,
  fromJson,
  type JsonObject,
  type JsonValue,
  type MessageShape,
} from '@bufbuild/protobuf';
import { messageOf, type StatusCode, TorporError } from '#errors';
import { RateLimited } from '#rate-limit';

export type Answer = { status?: number; body: JsonValue };

const largestBodyBytes = 64 * 1024;

const statusByCode: Partial<Record<StatusCode, number>> = {
  INVALID_ARGUMENT: 400,
  PERMISSION_DENIED: 403,
  NOT_FOUND: 404,
  UNIMPLEMENTED: 405,
  ALREADY_EXISTS: 409,
  FAILED_PRECONDITION: 409,
  RESOURCE_EXHAUSTED: 429,
};

export const badRequest = (message: string): TorporError =>
  new TorporError({ code: 'INVALID_ARGUMENT', reason: 'INVALID_REQUEST', message });

/** JSON whatever its content-type says, which spares curl a flag. */
export async function readBody(request: IncomingMessage): Promise<JsonObject> {
  const pieces: Buffer[] = [];
  let bytes = 0;
  for await (const piece of request.iterator({ destroyOnReturn: false })) {
    bytes += piece.length;
    if (bytes > largestBodyBytes) throw badRequest(`The body is more than ${largestBodyBytes / 1024} KiB.`);
    pieces.push(piece);
  }
  let body: unknown;
  try {
    body = JSON.parse(new TextDecoder().decode(Buffer.concat(pieces)).trim() || '{}');
  } catch (error) {
    throw badRequest(`The body is not JSON: ${messageOf(error)}`);
  }
  if (body && typeof body === 'object' && !Array.isArray(body)) return body as JsonObject;
  throw badRequest('The body must be a JSON object.');
}

export function messageOfBody<Desc extends DescMessage>(schema: Desc, body: JsonObject): MessageShape<Desc> {
  try {
    return fromJson(schema, body);
  } catch (error) {
    throw badRequest(`The body is not as it must be: ${messageOf(error)}`);
  }
}

export function send(response: ServerResponse, { status = 200, body }: Answer): void {
  const text = `${JSON.stringify(body)}\n`;
  // A connection that is kept would be reset by the next suspend, unknown to its program.
  response.writeHead(status, {
    'content-type': 'application/json',
    'content-length': Buffer.byteLength(text),
    connection: 'close',
  });
  response.end(text);
}

export function refuse(response: ServerResponse, error: TorporError): void {
  const { code, reason, message } = error;
  if (error instanceof RateLimited) response.setHeader('retry-after', error.retryAfterSeconds);
  send(response, { status: statusByCode[code] ?? 503, body: { code, reason, message } });
}
