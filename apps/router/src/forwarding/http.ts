import { type ClientRequest, type IncomingMessage, request } from 'node:http';
import { finished } from 'node:stream/promises';
import { type Fields, fieldsOfRaw, has, without } from '#http-fields';
import type { TunnelStream } from '#tunnel';
import type { Caller } from '../callers/caller.js';
import { endToEnd } from '../fields.js';
import { badRequest, silentTooLong } from './failures.js';
import { splice } from './splice.js';

const interimAnswerLimit = 100;

/** For any other method, Node would frame a missing body as an empty chunked one, which some servers refuse. */
const bodilessMethods = ['GET', 'HEAD', 'DELETE', 'OPTIONS', 'TRACE'];

/** Node frames the body anew, as the caller's version of HTTP allows. */
const answerFields = (raw: string[]): Fields => without(endToEnd(fieldsOfRaw(raw)), ['transfer-encoding']);

const upgradeTo = (protocol: string): Fields => [
  ['Connection', 'Upgrade'],
  ['Upgrade', protocol],
];

/** Speaks HTTP/1.1 to the actor, streaming both bodies. */
export async function forwardHttp(
  caller: Caller,
  actor: TunnelStream,
  silenceLimitMs: number,
): Promise<void> {
  const outgoing = begin(caller, actor);
  actor.setTimeout(silenceLimitMs, () => caller.stop.abort(silentTooLong(silenceLimitMs)));
  const answer = await send(caller, outgoing);
  const { statusCode = 0, headers } = answer;
  if (statusCode === 101 && caller.takeOver && headers.upgrade) {
    const socket = caller.takeOver(101, [...answerFields(answer.rawHeaders), ...upgradeTo(headers.upgrade)]);
    return splice(socket, actor, headers.upgrade);
  }
  if (statusCode < 200 || statusCode > 599) throw new Error(`its status is ${statusCode}`);
  if (!/^chunked$/i.test(headers['transfer-encoding'] ?? 'chunked'))
    throw new Error('its transfer encoding is not "chunked"');
  await relay(answer, statusCode, caller);
}

function begin(caller: Caller, actor: TunnelStream): ClientRequest {
  const { method, path } = caller;
  try {
    const outgoing = request({
      method,
      path,
      headers: requestFields(caller).flat(),
      createConnection: () => actor,
    });
    outgoing.maxHeadersCount = 0;
    return outgoing;
  } catch (cause) {
    throw badRequest(cause);
  }
}

function requestFields({ method, headers, fields: given, takeOver }: Caller): Fields {
  const isChunked = has(given, 'transfer-encoding');
  const fields = without(endToEnd(given), isChunked ? [] : ['trailer']);
  if (!has(fields, 'host')) fields.unshift(['Host', 'localhost']);
  if (!isChunked && !has(fields, 'content-length') && !bodilessMethods.includes(method))
    fields.push(['Content-Length', '0']);
  if (takeOver) return [...fields, ...upgradeTo(headers.upgrade ?? '')];
  return [...fields, ['Connection', 'close']];
}

/** Gives the head of the final answer. The request's body may still be on its way. */
function send(caller: Caller, outgoing: ClientRequest): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    // What an event handler throws would end the process.
    const guarded = (step: () => void): void => {
      try {
        if (!caller.stop.signal.aborted) step();
      } catch (error) {
        outgoing.destroy(error as Error);
      }
    };
    let interimAnswers = 0;
    outgoing.on('information', ({ statusCode, rawHeaders }) =>
      guarded(() => {
        if (++interimAnswers > interimAnswerLimit) throw new Error('it sent too many 1xx answers');
        if (statusCode !== 100) caller.inform(statusCode, answerFields(rawHeaders));
      }),
    );
    outgoing.on('upgrade', (answer, socket, head) => {
      if (head.length > 0) socket.unshift(head);
      resolve(answer);
    });
    outgoing.on('response', resolve).on('error', reject);
    outgoing.on('close', () => reject(new Error('the connection was closed')));

    if (!caller.body) return void outgoing.end();
    // Sends the head, which the actor may want to answer before any of the body comes.
    outgoing.write('', 'latin1');
    caller.body.pipe(outgoing, { end: false });
    const end = (): void =>
      guarded(() => {
        outgoing.addTrailers(endToEnd(caller.trailers));
        outgoing.end();
      });
    if (caller.body.readableEnded) end();
    else caller.body.once('end', end);
  });
}

async function relay(answer: IncomingMessage, status: number, caller: Caller): Promise<void> {
  const { headers } = answer;
  answer.pipe(caller.respond(status, answerFields(answer.rawHeaders)), { end: false });
  // An event stream has no end of its own, and its reader drops half an event.
  const mayEndAnywhere =
    /^text\/event-stream/i.test(headers['content-type'] ?? '') && !headers['content-length'];
  await finished(answer).catch((error: unknown) => {
    if (!mayEndAnywhere) throw error;
  });
  caller.stop.signal.throwIfAborted();
  caller.finish(answerFields(answer.rawTrailers));
}
