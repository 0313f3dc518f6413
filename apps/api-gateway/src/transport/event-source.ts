import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { create, toJsonString } from '@bufbuild/protobuf';
import { endsWithin } from '#concurrency';
import { type StatusCode, TorporError } from '#errors';
import { explained } from '#messaging';
import {
  ResourceChangeSchema,
  type WatchRequest,
  WatchRequestSchema,
  type WatchResponse,
  WatchService,
} from '#protocol';
import { notOneOf } from '#public-events';
import { type Dispatch, failureHeaders, type IncomingCall } from './api-call.js';
import { timeCall } from './call-timer.js';

export const eventSourcePath = '/events';

const { watch } = WatchService.method;
const parameters = ['atespace', 'kind', 'name', 'type', 'state', 'cursor'];
const longestStallMs = 60_000;

const httpStatuses: Partial<Record<StatusCode, number>> = {
  INVALID_ARGUMENT: 400,
  UNAUTHENTICATED: 401,
  PERMISSION_DENIED: 403,
  OUT_OF_RANGE: 410,
  RESOURCE_EXHAUSTED: 429,
  UNAVAILABLE: 503,
};

/** Serves the watch as server-sent events. It is the same call, with the same rule and limits. */
export async function serveEventSource(
  request: IncomingMessage,
  response: ServerResponse,
  dispatch: Dispatch,
  peer: Pick<IncomingCall, 'peerAddress' | 'clientCertificate'>,
): Promise<void> {
  const end = timeCall(watch);
  const gone = new AbortController();
  response.once('close', () => gone.abort());
  const header = (name: string): string | undefined => request.headers[name]?.toString();
  try {
    const incoming = { ...peer, method: watch, header, signal: gone.signal };
    let isSynced = false;
    for await (const message of dispatch.stream(incoming, watchRequestOf(request))) {
      const reply = message as WatchResponse;
      // The last tells nginx to pass each event on as it comes.
      if (!response.headersSent)
        response.writeHead(200, {
          'content-type': 'text/event-stream',
          'cache-control': 'no-store',
          'x-accel-buffering': 'no',
        });
      const hasRoom = response.write(textOf(reply, isSynced));
      isSynced = reply.cursor !== '';
      if (hasRoom || (await endsWithin(once(response, 'drain', gone), longestStallMs))) continue;
      response.destroy();
      break;
    }
    end('CANCELLED');
  } catch (error) {
    if (gone.signal.aborted) end('CANCELLED');
    else end(refuse(response, error));
  }
}

function watchRequestOf({ url = '', headers }: IncomingMessage): WatchRequest {
  const query = new URLSearchParams(url.slice(eventSourcePath.length));
  const unknown = [...query.keys()].find((name) => !parameters.includes(name));
  if (unknown !== undefined) throw notOneOf('parameter', unknown, parameters);
  const list = (name: string): string[] =>
    query.getAll(name).flatMap((text) => text.split(',').filter(Boolean));
  const single = (name: string): string => {
    if (query.getAll(name).length <= 1) return query.get(name) ?? '';
    const message = `${name}: is given more than once. Give one, or none for all.`;
    throw new TorporError({ code: 'INVALID_ARGUMENT', reason: 'INVALID_REQUEST', message });
  };
  const state = query.has('state') ? single('state') || 'true' : 'false';
  if (state !== 'true' && state !== 'false') throw notOneOf('value of state', state, ['true', 'false']);
  return create(WatchRequestSchema, {
    atespace: single('atespace'),
    kinds: list('kind'),
    name: single('name'),
    types: list('type'),
    withState: state === 'true',
    // A client that connects again repeats its first URL.
    cursor: headers['last-event-id']?.toString() || single('cursor'),
  });
}

function textOf({ changes, cursor }: WatchResponse, isSynced: boolean): string {
  if (cursor && !isSynced) return `event: synced\nid: ${cursor}\ndata: {"cursor":"${cursor}"}\n\n`;
  if (changes.length === 0) return `: keep-alive\n${cursor && `id: ${cursor}\n`}\n`;
  const events = changes.map((change) => {
    const head = change.cursor ? `event: change\nid: ${change.cursor}` : 'event: state';
    return `${head}\ndata: ${toJsonString(ResourceChangeSchema, change)}\n\n`;
  });
  return events.join('');
}

function refuse(response: ServerResponse, error: unknown): StatusCode {
  const failure = explained(error);
  const { code, reason, message } = failure;
  const body = JSON.stringify({ code: code.toLowerCase(), reason, message });
  if (response.headersSent) response.end(`event: failure\ndata: ${body}\n\n`);
  else {
    const headers = { 'content-type': 'application/json', ...failureHeaders(failure) };
    response.writeHead(httpStatuses[code] ?? 500, headers).end(`${body}\n`);
  }
  return code;
}
