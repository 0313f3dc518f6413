import { type ClientHttp2Session, type ClientHttp2Stream, connect, constants } from 'node:http2';
import { type Fields, fieldsOfHeaders, has, headersOf, without } from '#http-fields';
import type { TunnelStream } from '#tunnel';
import type { Http2Caller } from '../callers/http2-caller.js';
import { endToEnd } from '../fields.js';
import { badRequest, silentTooLong } from './failures.js';

type Head = { status: number; fields: Fields; isWholeAnswer: boolean };

/** Speaks cleartext HTTP/2 to the actor. Each call has its own connection, which is how a worker counts it. */
export async function forwardGrpc(
  caller: Http2Caller,
  actor: TunnelStream,
  silenceLimitMs: number,
): Promise<void> {
  const session = connect('http://localhost', {
    createConnection: () => actor,
    settings: { enablePush: false, maxHeaderListSize: 64 * 1024 },
  });
  // The call hears of it too.
  session.on('error', () => {});
  const call = begin(session, caller);
  call.setTimeout(silenceLimitMs, () => caller.stop.abort(silentTooLong(silenceLimitMs)));
  // Nothing may follow the status that the router then sends.
  caller.stop.signal.addEventListener('abort', () => call.unpipe());
  let trailers: Fields = [];
  call.on('trailers', (headers) => {
    trailers = endToEnd(fieldsOfHeaders(headers));
  });
  const ended = new Promise((resolve) => call.on('end', resolve).on('close', resolve));
  caller.body?.pipe(call);

  const { status, fields, isWholeAnswer } = await headOf(call);
  if (isWholeAnswer) return caller.respondOnly(status, fields);
  caller.stop.signal.throwIfAborted();
  call.pipe(caller.respond(status, fields), { end: false });
  await ended;
  call.unpipe();
  caller.stop.signal.throwIfAborted();
  if (!call.readableEnded || (status === 200 && !has(trailers, 'grpc-status')))
    throw new Error('the call ended without a status');
  caller.finish(trailers);
}

function begin(session: ClientHttp2Session, caller: Http2Caller): ClientHttp2Stream {
  try {
    const headers = {
      ...headersOf(without(endToEnd(caller.fields), ['host', 'transfer-encoding'])),
      ':method': caller.method,
      ':path': caller.path,
      ':authority': caller.headers.host,
      te: 'trailers',
    };
    return session.request(headers, { endStream: !caller.body });
  } catch (cause) {
    throw badRequest(cause);
  }
}

const headOf = (call: ClientHttp2Stream): Promise<Head> =>
  new Promise((resolve, reject) => {
    call.on('response', (headers, flags) =>
      resolve({
        status: Number(headers[':status']),
        fields: endToEnd(fieldsOfHeaders(headers)),
        isWholeAnswer: (flags & constants.NGHTTP2_FLAG_END_STREAM) !== 0,
      }),
    );
    call.on('error', reject).on('close', () => reject(new Error('the connection was closed')));
  });
