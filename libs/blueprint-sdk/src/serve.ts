import { once } from 'node:events';
import { createServer, type IncomingMessage, type RequestListener } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { promisify } from 'node:util';
import { maxCallBytes, readCall, type Signed, writeAnswer } from '#blueprint-wire';
import { hasCode, messageOf, TorporError } from '#errors';
import type { BlueprintCall } from '#protocol/public';
import type { Answerer } from './blueprint.js';

export type HandlerOptions = {
  /** Those that registering gave. Each admits calls to all of the blueprints. */
  secrets: readonly string[];
};

export type ServeOptions = HandlerOptions & {
  /** Default: a free one. */
  port?: number;
  /** Default: 127.0.0.1. */
  host?: string;
};

export type BlueprintServer = {
  /** A blueprint's URL is this, a "/" and its name. */
  url: string;
  /** Lets the calls under way end. */
  close(): Promise<void>;
};

const requestTimeoutMs = 15_000;

const statuses: Record<string, number> = {
  INVALID_ARGUMENT: 400,
  UNAUTHENTICATED: 401,
  NOT_FOUND: 404,
  UNIMPLEMENTED: 405,
  RESOURCE_EXHAUSTED: 413,
};

const refusal = (code: TorporError['code'], reason: string, message: string): TorporError =>
  new TorporError({ code, reason, message });

function checkOptions(blueprints: readonly Answerer[], { secrets }: HandlerOptions): void {
  if (secrets.length === 0 || !secrets.every((secret) => /^\s*whsec_[\w+/=-]{22,}\s*$/.test(secret))) {
    const message = 'Give the secrets that "torpor create blueprint" printed. Each begins with whsec_.';
    throw refusal('INVALID_ARGUMENT', 'BAD_BLUEPRINT_SECRET', message);
  }
  const names = blueprints.map(({ name }) => name);
  const twice = names.find((name, index) => names.indexOf(name) < index);
  if (twice)
    throw refusal('INVALID_ARGUMENT', 'NAME_TAKEN', `Two blueprints are named "${twice}". Rename one.`);
}

async function bodyOf(request: IncomingMessage): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    bytes += chunk.length;
    if (bytes > maxCallBytes)
      throw refusal('RESOURCE_EXHAUSTED', 'CALL_TOO_LARGE', `A call has at most ${maxCallBytes} bytes.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** The answer is signed with this secret alone, so that the holder of one can have nothing signed with another. */
function verified(
  secrets: readonly string[],
  { headers }: IncomingMessage,
  body: Buffer,
): { call: BlueprintCall; secret: string } {
  for (const secret of secrets) {
    try {
      return { call: readCall([secret], headers, body), secret };
    } catch (error) {
      if (!hasCode(error, 'UNAUTHENTICATED')) throw error;
    }
  }
  // With all of them, it tells a stale call from a forged one.
  readCall([...secrets], headers, body);
  throw refusal('UNAUTHENTICATED', 'BAD_SIGNATURE', 'The call is not signed.');
}

async function answer(
  blueprints: readonly Answerer[],
  secrets: readonly string[],
  request: IncomingMessage,
): Promise<Signed> {
  if (request.method !== 'POST') throw refusal('UNIMPLEMENTED', 'NOT_A_POST', 'Torpor calls this with POST.');
  const { call, secret } = verified(secrets, request, await bodyOf(request));
  const wanted = request.url?.split('?')[0]?.split('/').findLast(Boolean);
  const blueprint = blueprints.find(({ name }) => name === wanted);
  if (!blueprint) {
    const paths = blueprints.map(({ name }) => `/${name}`).join(' or ');
    throw refusal('NOT_FOUND', 'NO_SUCH_BLUEPRINT', `Register a URL that ends in ${paths}.`);
  }
  return writeAnswer(secret, request.headers, await blueprint.answer(call));
}

/** For a server of your own, such as one with TLS. The last part of the path names the blueprint. */
export function blueprintHandler(blueprints: readonly Answerer[], options: HandlerOptions): RequestListener {
  checkOptions(blueprints, options);
  return async (request, response) => {
    try {
      const { headers, body } = await answer(blueprints, options.secrets, request);
      response.writeHead(200, headers).end(body);
    } catch (error) {
      const status = (error instanceof TorporError && statuses[error.code]) || 500;
      // The rest of the body may be unread.
      const headers = { 'content-type': 'text/plain; charset=utf-8', connection: 'close' };
      response.writeHead(status, headers).end(`${messageOf(error)}\n`);
    }
  };
}

/** Serves them over HTTP. It keeps nothing between calls, so any number of copies may run. */
export async function serveBlueprints(
  blueprints: readonly Answerer[],
  { port = 0, host = '127.0.0.1', ...options }: ServeOptions,
): Promise<BlueprintServer> {
  const server = createServer({ requestTimeout: requestTimeoutMs }, blueprintHandler(blueprints, options));
  await once(server.listen(port, host), 'listening');
  return {
    url: `http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    close: promisify(server.close.bind(server)),
  };
}
