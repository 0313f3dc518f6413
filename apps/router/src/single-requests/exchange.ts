import { type IncomingMessage, request } from 'node:http';
import { TorporError } from '#errors';
import { type Fields, fieldsOfRaw } from '#http-fields';
import type { TunnelStream } from '#tunnel';
import { brokenAnswer } from '../forwarding/failures.js';

export type SingleRequest = {
  method: string;
  path: string;
  headers: Record<string, string>;
  body: Uint8Array;
};

export type Bounds = { limitMs: number; longestBodyBytes: number; keepsBody: boolean };

/** `cut` says why the body is only the start of what the actor sent. */
export type Answer = { status: number; fields: Fields; body: Buffer; cut?: 'length' | 'time' };

export const noAnswerWithin = (limitMs: number): TorporError =>
  new TorporError({
    code: 'DEADLINE_EXCEEDED',
    reason: 'ACTOR_SILENT',
    message: `The actor gave no whole answer within ${limitMs / 1000} s. It may have acted on the request.`,
  });

/** Uses the stream up. It waits for the end of the answer, since a program may send its head before it has done the work. */
export async function exchange(stream: TunnelStream, asked: SingleRequest, bounds: Bounds): Promise<Answer> {
  const signal = AbortSignal.timeout(Math.ceil(bounds.limitMs));
  try {
    const head = await send(stream, asked, signal);
    const body = await read(head, bounds, signal);
    return { status: head.statusCode ?? 0, fields: fieldsOfRaw(head.rawHeaders), ...body };
  } catch (cause) {
    throw signal.aborted ? noAnswerWithin(bounds.limitMs) : brokenAnswer(cause);
  } finally {
    stream.abandon();
  }
}

const send = (
  stream: TunnelStream,
  { method, path, headers, body }: SingleRequest,
  signal: AbortSignal,
): Promise<IncomingMessage> =>
  new Promise((resolve, reject) => {
    const length =
      body.length > 0 || !['GET', 'HEAD'].includes(method) ? { 'content-length': body.length } : {};
    request({
      method,
      path,
      signal,
      headers: { host: 'localhost', ...headers, ...length, connection: 'close' },
      createConnection: () => stream,
    })
      .on('response', resolve)
      .on('error', reject)
      .on('close', () => reject(new Error('the connection was closed')))
      .end(body);
  });

async function read(
  answer: IncomingMessage,
  { longestBodyBytes, keepsBody }: Bounds,
  limit: AbortSignal,
): Promise<Pick<Answer, 'body' | 'cut'>> {
  const pieces: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const piece of answer) {
      if (keepsBody) pieces.push(piece.subarray(0, longestBodyBytes - bytes));
      bytes += piece.length;
      if (bytes > longestBodyBytes) return { body: Buffer.concat(pieces), cut: 'length' };
    }
  } catch (error) {
    if (!limit.aborted) throw error;
  }
  // A body with neither a length nor chunks ends without an error when its connection is closed.
  return { body: Buffer.concat(pieces), cut: limit.aborted ? 'time' : undefined };
}
