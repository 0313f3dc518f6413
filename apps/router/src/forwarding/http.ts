import { type ClientRequest, type IncomingMessage, request } from 'node:http';
import { finished } from 'node:stream/promises';
import { type Fields, fieldsOfRaw, has, rawOf, without } from '#http-fields';
import type { TunnelStream } from '#tunnel';
import type { Caller } from '../callers/caller.js';
import { endToEnd } from '../fields.js';
import type { Connection, Outcome } from '../reuse/lane.js';
import { badRequest, silentTooLong } from './failures.js';
import type { Splice } from './splice.js';

const interimAnswerLimit = 100;

/** For any other method, Node would frame a missing body as an empty chunked one, which some servers refuse. */
const bodilessMethods = ['GET', 'HEAD', 'DELETE', 'OPTIONS', 'TRACE'];

/** Node frames the body anew, as the caller's version of HTTP allows. */
const answerFields = (raw: string[]): Fields =>
  raw.length === 0 ? [] : without(endToEnd(fieldsOfRaw(raw)), ['transfer-encoding']);

const upgradeTo = (protocol: string): Fields => [
  ['Connection', 'Upgrade'],
  ['Upgrade', protocol],
];

/** Speaks HTTP/1.1 to the actor, streaming both bodies. */
export async function forwardHttp(
  caller: Caller,
  { stream: actor, mayBeKept }: Connection,
  silenceLimitMs: number,
  join: Splice,
): Promise<Outcome> {
  const asksToKeep = mayBeKept && !invitesStrayBytes(caller);
  const outgoing = begin(caller, actor, asksToKeep);
  let isFree = false;
  // Node says so once both messages are whole, unless either has asked for a close.
  if (asksToKeep)
    actor.once('free', () => {
      isFree = true;
    });
  actor.setTimeout(silenceLimitMs, () => caller.stop.abort(silentTooLong(silenceLimitMs)));
  const answer = await send(caller, outgoing);
  const { statusCode = 0, headers } = answer;
  if (statusCode === 101 && caller.takeOver && headers.upgrade) {
    const socket = caller.takeOver(101, [...answerFields(answer.rawHeaders), ...upgradeTo(headers.upgrade)]);
    await join(socket, actor, headers.upgrade);
    return 'spent';
  }
  if (statusCode < 200 || statusCode > 599) throw new Error(`its status is ${statusCode}`);
  if (!/^chunked$/i.test(headers['transfer-encoding'] ?? 'chunked'))
    throw new Error('its transfer encoding is not "chunked"');
  await (answer.complete && !answer.destroyed ? relayWhole : relay)(answer, statusCode, caller);
  // A program that has turned a request down may have left its body unread, to be taken for the next request.
  return isFree && (!caller.body || statusCode < 300) ? 'clean' : 'spent';
}

/** Careless programs answer HEAD with a body, and do not read one where they expect none. */
const invitesStrayBytes = ({ method, body }: Caller): boolean =>
  method === 'HEAD' || (body !== undefined && bodilessMethods.includes(method));

function begin(caller: Caller, actor: TunnelStream, asksToKeep: boolean): ClientRequest {
  const { method, path } = caller;
  try {
    const outgoing = request({
      method,
      path,
      headers: rawOf(requestFields(caller, asksToKeep)),
      createConnection: () => actor,
    });
    outgoing.maxHeadersCount = 0;
    // Without an agent, Node would close the connection whatever the head says.
    outgoing.shouldKeepAlive = asksToKeep;
    return outgoing;
  } catch (cause) {
    throw badRequest(cause);
  }
}

function requestFields({ method, headers, fields: given, takeOver }: Caller, asksToKeep: boolean): Fields {
  const isChunked = has(given, 'transfer-encoding');
  const fields = without(endToEnd(given), isChunked ? [] : ['trailer']);
  if (!has(fields, 'host')) fields.unshift(['Host', 'localhost']);
  if (!isChunked && !has(fields, 'content-length') && !bodilessMethods.includes(method))
    fields.push(['Content-Length', '0']);
  if (takeOver) return [...fields, ...upgradeTo(headers.upgrade ?? '')];
  return [...fields, ['Connection', asksToKeep ? 'keep-alive' : 'close']];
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
    const onClose = (): void => reject(new Error('the connection was closed'));
    outgoing.on('error', reject).on('close', onClose);
    outgoing.on('response', (answer) => {
      outgoing.off('close', onClose);
      resolve(answer);
    });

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

/** One that came with its head goes on in one write. Resolves once Node is done with the connection. */
function relayWhole(answer: IncomingMessage, status: number, caller: Caller): Promise<void> {
  caller.stop.signal.throwIfAborted();
  const sink = caller.respond(status, answerFields(answer.rawHeaders));
  const body: Buffer | null = answer.read();
  if (body) sink.write(body);
  caller.finish(answerFields(answer.rawTrailers));
  return new Promise((resolve) => answer.on('close', resolve).resume());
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
