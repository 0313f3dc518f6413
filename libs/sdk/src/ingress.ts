import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { ReadableStream } from 'node:stream/web';
import { messageOf, TorporError } from '#errors';
import { cancelled, invalidArgument } from './failures.js';
import type { Target } from './target.js';
import { readTls, type TlsOptions } from './tls.js';

export type IngressOptions = TlsOptions & {
  /** The router's URL, for an actor's `fetch`. Default: that of the local `torpor up`. */
  ingress?: string;
};

export type FetchOptions = Pick<RequestInit, 'method' | 'headers' | 'body' | 'signal'>;

const bodiless = [204, 205, 304];

function responseOf(answer: IncomingMessage): Response {
  const { statusCode: status = 502, headersDistinct } = answer;
  const headers = Object.entries(headersDistinct).flatMap(([name, values = []]) =>
    values.map((value): [string, string] => [name, value]),
  );
  if (!bodiless.includes(status)) return new Response(Readable.toWeb(answer) as never, { status, headers });
  answer.resume();
  return new Response(null, { status, headers });
}

/** Not built on the global fetch, which takes no CA, and would carry the token wherever an actor redirects it. */
export class Ingress {
  constructor(
    private readonly target: Target,
    private readonly options: IngressOptions,
  ) {}

  async fetch(actor: string, path: string, { signal, ...init }: FetchOptions): Promise<Response> {
    if (!path.startsWith('/')) throw invalidArgument('INVALID_PATH', 'The path must start with "/".');
    const { origin, token, caFile } = this.route();
    const request = new Request(origin + path, { ...init, duplex: 'half' });
    // A body of known length is sent as one, since not every server takes chunks.
    const isStream = Symbol.asyncIterator in Object(init.body);
    const whole = request.body && !isStream ? Buffer.from(await request.arrayBuffer()) : undefined;
    const headers = {
      ...(isStream && !request.headers.has('content-length') && { 'transfer-encoding': 'chunked' }),
      ...Object.fromEntries(request.headers),
      ...(whole && { 'content-length': whole.length }),
      ...(token && { 'torpor-token': token }),
      'ate-target-actor': actor,
    };
    const isSecure = origin.startsWith('https:');
    const tls = isSecure ? readTls(origin, { caFile }) : undefined;
    const options = { method: request.method, headers, ca: tls?.ca, signal: signal ?? undefined };
    try {
      return await new Promise<IncomingMessage>((resolve, reject) => {
        const outgoing = (isSecure ? https : http).request(request.url, options, resolve).on('error', reject);
        if (isStream) pipeline(Readable.fromWeb(request.body as ReadableStream), outgoing).catch(reject);
        else outgoing.end(whole);
      }).then(responseOf);
    } catch (cause) {
      if (signal?.aborted) throw cancelled(signal);
      const message = `The request to ${origin} failed: ${messageOf(cause)}. Check that this is Torpor's ingress.`;
      throw new TorporError({ code: 'UNAVAILABLE', reason: 'CONNECTION_FAILED', message, cause });
    }
  }

  /** The root token of the local Torpor goes to its own router alone. */
  private route(): { origin: string; token?: string; caFile?: string } {
    const { local, token } = this.target;
    const url = this.options.ingress || local?.ingress;
    if (!url || !/^https?:\/\//i.test(url) || !URL.canParse(url))
      throw invalidArgument(
        'INGRESS_UNKNOWN',
        'Give the client the option "ingress": the http(s) URL of the router.',
      );
    const { origin } = new URL(url);
    const isLocal = local && new URL(local.ingress).origin === origin.replace('//localhost:', '//127.0.0.1:');
    return {
      origin,
      token: isLocal || token !== local?.token ? token : undefined,
      caFile: this.options.caFile || (isLocal ? local.caFile : undefined),
    };
  }
}
