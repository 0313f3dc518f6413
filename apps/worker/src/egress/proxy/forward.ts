import { ClientRequest, type IncomingMessage, ServerResponse } from 'node:http';
import { constants, type Http2ServerResponse, type IncomingHttpHeaders } from 'node:http2';
import type { Duplex, Writable } from 'node:stream';
import { unlessAborted } from '#concurrency';
import { upstreamFailed, upstreamSilent } from '#egress';
import { isSystemError } from '#errors';
import { endToEnd, type Fields, fieldsOfHeaders, fieldsOfRaw, has, headersOf, without } from '#http-fields';
import type { Flow, Gate } from './gate.js';
import { copy, splice } from './pipes.js';
import type { Request, RequestHead } from './request-head.js';
import type { Upstreams } from './upstreams.js';

export type Response = ServerResponse | Http2ServerResponse;

/** A request that has been admitted. `websocket` is its connection, if it asks for that upgrade. */
export type Exchange = {
  head: RequestHead;
  request: Request;
  response: Response;
  websocket: Duplex | undefined;
  flow: Flow;
  gate: Gate;
  upstreams: Upstreams;
};

const silenceLimitMs = 10 * 60_000;
const longestAnswerHeadBytes = 64 * 1024;
/** They need no Content-Length without a body, and are safe to send twice. */
const readingMethods = ['GET', 'HEAD', 'OPTIONS'];
const upgradeFields: Fields = [
  ['Connection', 'Upgrade'],
  ['Upgrade', 'websocket'],
];

const answerFields = (raw: string[]): Fields =>
  without(endToEnd(fieldsOfRaw(raw)), ['transfer-encoding', 'trailer']);

const silent = ({ hostname }: RequestHead): Error =>
  upstreamSilent(`${hostname} was silent for ${silenceLimitMs / 60_000} minutes.`);

function framingOf({ head, websocket }: Exchange): Fields {
  if (websocket) return upgradeFields;
  if (has(head.fields, 'content-length')) return [];
  if (head.hasBody) return [['Transfer-Encoding', 'chunked']];
  return readingMethods.includes(head.method) ? [] : [['Content-Length', '0']];
}

/** Gives the head of the answer. The request's body may still be on its way. */
function send(exchange: Exchange): Promise<IncomingMessage> {
  const { head, request, flow, gate, upstreams } = exchange;
  const { method, path, authority, hasBody } = head;
  return new Promise((resolve, reject) => {
    // Not http.request, in which tracing would record a tenant's URLs and add headers of its own.
    const outgoing = new ClientRequest({
      method,
      path,
      headers: [['Host', authority], ...head.fields, ...framingOf(exchange)].flat(),
      agent: upstreams.agentFor(head),
      maxHeaderSize: longestAnswerHeadBytes,
      timeout: silenceLimitMs,
    });
    let answered = false;
    flow.signal.addEventListener('abort', () => outgoing.destroy());
    outgoing.on('timeout', () => flow.end(silent(head)));
    outgoing.on('response', (answer) => {
      answered = true;
      resolve(answer);
    });
    outgoing.on('upgrade', (answer, socket, early) => {
      flow.signal.addEventListener('abort', () => socket.destroy());
      socket.setTimeout(0).unshift(early);
      resolve(answer);
    });
    outgoing.on('error', (error) => {
      const metClosingConnection =
        !answered && outgoing.reusedSocket && isSystemError(error, 'ECONNRESET', 'EPIPE');
      const mayRepeat = !hasBody && readingMethods.includes(method) && gate.isOpen && !flow.signal.aborted;
      if (metClosingConnection && mayRepeat) resolve(send(exchange));
      else reject(error);
    });
    if (!hasBody) return void outgoing.end();
    // The body waits for the connection, or its first chunks would leave long after the gate was asked.
    outgoing.once('socket', () => {
      outgoing.write('', 'latin1');
      copy(request, outgoing, gate, flow).then(() => outgoing.end(), reject);
    });
  });
}

/** Speaks HTTP/1.1 to the server, streaming both bodies. */
export async function forwardHttp(exchange: Exchange): Promise<void> {
  const { head, response, websocket, flow, gate } = exchange;
  const answer = await unlessAborted(send(exchange), flow.signal);
  const { statusCode = 0, headers } = answer;
  const fields = answerFields(answer.rawHeaders);
  gate.heard();
  if (statusCode === 101 && websocket && headers.upgrade?.toLowerCase() === 'websocket') {
    const lines = [...fields, ...upgradeFields].map(([name, value]) => `${name}: ${value}\r\n`);
    websocket.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join('')}\r\n`, 'latin1');
    return splice(websocket, answer.socket, gate, flow);
  }
  if (statusCode < 200 || statusCode > 599 || !/^chunked$/i.test(headers['transfer-encoding'] ?? 'chunked'))
    throw upstreamFailed(
      `${head.hostname} answered with a status or transfer encoding that cannot be passed on.`,
    );
  if (response instanceof ServerResponse) {
    response.writeHead(statusCode, fields.flat());
    // Sends the head now, since the first event of a stream may be long in coming.
    if (!headers['content-length']) response.write('', 'latin1');
  } else {
    response.writeHead(statusCode, headersOf(fields));
  }
  await unlessAborted(
    copy(answer, response as Writable, gate, flow, () => gate.heard()),
    flow.signal,
  );
  response.addTrailers(headersOf(answerFields(answer.rawTrailers)));
  response.end();
}

/** Speaks HTTP/2 to the server, as gRPC needs. */
export async function forwardGrpc(exchange: Exchange, response: Http2ServerResponse): Promise<void> {
  const { head, request, flow, gate, upstreams } = exchange;
  const { session, release } = await upstreams.sessionFor(head);
  try {
    flow.signal.throwIfAborted();
    const target = { ':method': head.method, ':path': head.path, ':authority': head.authority };
    const stream = session.request(
      { ...headersOf(head.fields), ...target, te: 'trailers' },
      { endStream: false },
    );
    flow.signal.addEventListener('abort', () => stream.close(constants.NGHTTP2_CANCEL));
    stream.setTimeout(silenceLimitMs, () => flow.end(silent(head)));
    stream.on('trailers', (trailers) => response.addTrailers(headersOf(fieldsOfHeaders(trailers))));
    const answered = new Promise<[IncomingHttpHeaders, number]>((resolve, reject) => {
      stream
        .on('response', (...answer) => resolve(answer))
        .on('error', reject)
        .on('close', reject);
      copy(request, stream, gate, flow).then(() => stream.end(), reject);
    });
    const [headers, flags] = await unlessAborted(answered, flow.signal);
    const [status, fields] = [Number(headers[':status']), headersOf(fieldsOfHeaders(headers))];
    gate.heard();
    // gRPC tells a call that failed at once by there being no trailers.
    if (flags & constants.NGHTTP2_FLAG_END_STREAM)
      return response.stream.respond({ ...fields, ':status': status }, { endStream: true });
    response.writeHead(status, fields);
    await unlessAborted(
      copy(stream, response, gate, flow, () => gate.heard()),
      flow.signal,
    );
    response.end();
  } finally {
    release();
  }
}
