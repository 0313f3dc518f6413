import { type IncomingMessage, request, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { pipeline } from 'node:stream/promises';
import { messageOf, TorporError } from '#errors';

export const tokenHeader = 'torpor-token';

const silenceLimitMs = 5 * 60_000;
const hopHeaders = [
  'connection',
  'keep-alive',
  'proxy-authorization',
  'proxy-connection',
  'te',
  'upgrade',
  'expect',
];
const framingHeaders = ['content-length', 'transfer-encoding'];

/** Sends one request through a connection to its actor and relays the answer, streaming both bodies. */
export async function proxy(
  incoming: IncomingMessage,
  response: ServerResponse,
  actor: Socket,
): Promise<void> {
  try {
    const answer = await send(incoming, actor);
    // Node frames the body anew, as the caller's version of HTTP allows.
    response.writeHead(answer.statusCode ?? 502, endToEndHeaders(answer, ['transfer-encoding']));
    // The first piece of a stream may be long in coming, and the caller waits for the head.
    if (answer.headers['content-length'] === undefined) response.flushHeaders();
    await pipeline(answer, response);
  } catch (cause) {
    throw cause instanceof TorporError ? cause : brokenAnswer(cause);
  } finally {
    actor.destroy();
    // An actor may answer before it has read the request, and the caller may not read until it has sent it.
    incoming.unpipe().resume();
  }
}

function send(incoming: IncomingMessage, actor: Socket): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const outgoing = request({
      method: incoming.method,
      path: incoming.url,
      headers: [...endToEndHeaders(incoming, [tokenHeader]), 'Connection', 'close'],
      createConnection: () => actor,
    });
    actor.setTimeout(silenceLimitMs, () => outgoing.destroy(silentTooLong()));
    outgoing.on('response', resolve).on('error', reject);
    outgoing.on('close', () => reject(new Error('the connection was closed')));
    incoming.pipe(outgoing);
    if (!incoming.complete) outgoing.flushHeaders();
  });
}

/** Names and values by turns, which keeps their order, case and repeats. */
function endToEndHeaders({ rawHeaders, headers }: IncomingMessage, alsoDropped: string[]): string[] {
  const listed = (headers.connection ?? '').toLowerCase().split(/\s*,\s*/);
  // A body without its framing header would be read as a second request.
  const dropped = new Set([
    ...hopHeaders,
    ...listed.filter((name) => !framingHeaders.includes(name)),
    ...alsoDropped,
  ]);
  return rawHeaders.filter((_, index) => !dropped.has(String(rawHeaders[index - (index % 2)]).toLowerCase()));
}

const brokenAnswer = (cause: unknown): TorporError =>
  new TorporError({
    code: 'UNAVAILABLE',
    reason: 'BROKEN_ANSWER',
    message: `The actor gave no whole HTTP answer (${messageOf(cause)}). It may have acted on the request.`,
    cause,
  });

const silentTooLong = (): TorporError =>
  new TorporError({
    code: 'DEADLINE_EXCEEDED',
    reason: 'ACTOR_SILENT',
    message: 'The actor sent nothing for 5 minutes. It may have acted on the request.',
  });
