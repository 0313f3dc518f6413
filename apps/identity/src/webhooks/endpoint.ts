import { createHmac } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { Agent, type ClientRequestArgs, type IncomingMessage, request } from 'node:http';
import { isIP, type Socket } from 'node:net';
import { unlessAborted } from '#concurrency';
import { type Dialer, explainedUpstream, upstreamSilent } from '#egress';
import type { Attempt } from '#webhook-deliveries';
import type { Delivery } from './cloud-events.js';

export type Outcome = Attempt & { retryAfterMs?: number };

const answerLimitMs = 15_000;
/** Shorter than most servers keep an idle connection, so that few requests meet one that is closing. */
const idleMs = 4000;
const longestBodyBytes = 64 * 1024;

const hostnameOf = ({ hostname }: URL): string => hostname.replace(/^\[|\]$/g, '');

/** A name is judged only when it is dialled, by the address that it has then. */
export function checkAddress(dialer: Dialer, url: string): void {
  const hostname = hostnameOf(new URL(url));
  if (isIP(hostname)) dialer.allowedOf(hostname, [hostname]);
}

/** The headers of Standard Webhooks, with one signature for each key. */
function signed({ id, body }: Delivery, keys: Buffer[]): Record<string, string> {
  const timestamp = String(Math.floor(Date.now() / 1000));
  const signatureBy = (key: Buffer): string =>
    `v1,${createHmac('sha256', key).update(`${id}.${timestamp}.${body}`).digest('base64')}`;
  return {
    'webhook-id': id,
    'webhook-timestamp': timestamp,
    'webhook-signature': keys.map(signatureBy).join(' '),
  };
}

/** Posts to one URL, on connections that end when the signal aborts. */
export class Endpoint {
  private readonly parsed: URL;
  private readonly agent: Agent;

  constructor(
    readonly url: string,
    dialer: Dialer,
    private readonly signal: AbortSignal,
  ) {
    this.parsed = new URL(url);
    setMaxListeners(0, signal);
    const isSecure = this.parsed.protocol === 'https:';
    const destination = {
      hostname: hostnameOf(this.parsed),
      port: Number(this.parsed.port || (isSecure ? 443 : 80)),
    };
    this.agent = Object.assign(new Agent({ keepAlive: true, timeout: idleMs }), {
      createConnection(_: ClientRequestArgs, done: (error: Error | null, socket?: Socket) => void): void {
        dialer
          .dial(destination, { signal, alpn: isSecure ? 'http/1.1' : undefined })
          .then((socket) => done(null, socket), done);
      },
    });
  }

  /** Fails only if the signal aborts. Of an answer it tells the status alone, so that it is no way to read a server. */
  async post(delivery: Delivery, keys: Buffer[]): Promise<Outcome> {
    const time = Date.now();
    try {
      const { statusCode: httpStatus = 0, headers } = await unlessAborted(
        this.send(delivery, keys),
        this.signal,
      );
      if (httpStatus >= 200 && httpStatus < 300) return { time, httpStatus, reason: '', message: '' };
      const advice =
        httpStatus >= 300 && httpStatus < 400 ? ' A redirect is not followed: change the URL.' : '';
      const message = `The endpoint answered ${httpStatus}.${advice}`;
      const retryAfterMs = delayOf(headers['retry-after'] ?? '');
      return { time, httpStatus, reason: 'ENDPOINT_REFUSED', message, retryAfterMs };
    } catch (error) {
      this.signal.throwIfAborted();
      const { reason, message } = explainedUpstream(error, this.parsed.hostname);
      return { time, httpStatus: 0, reason, message };
    }
  }

  /** Ends when the request does, so that an endless body holds no connection that nobody counts. */
  private send(delivery: Delivery, keys: Buffer[]): Promise<IncomingMessage> {
    const { host, pathname, search } = this.parsed;
    const headers = {
      host,
      'user-agent': 'Torpor',
      'content-type': 'application/cloudevents+json; charset=utf-8',
      ...signed(delivery, keys),
    };
    return new Promise((resolve, reject) => {
      let answer: IncomingMessage | undefined;
      const end = (error?: unknown): void => {
        clearTimeout(limit);
        if (answer) resolve(answer);
        else reject(error);
      };
      const outgoing = request({ agent: this.agent, method: 'POST', path: pathname + search, headers });
      const limit = setTimeout(() => {
        end(upstreamSilent(`The endpoint did not answer within ${answerLimitMs / 1000} s.`));
        outgoing.destroy();
      }, answerLimitMs);
      outgoing.on('response', (response) => {
        answer = response;
        let bytes = 0;
        response.on('error', end).on('data', ({ length }: Buffer) => {
          bytes += length;
          if (bytes > longestBodyBytes) outgoing.destroy();
        });
      });
      outgoing.on('error', end).on('close', end).end(delivery.body);
    });
  }
}

/** Of a Retry-After header, which gives seconds or a date. */
function delayOf(text: string): number | undefined {
  const milliseconds = /^\d+$/.test(text) ? Number(text) * 1000 : Date.parse(text) - Date.now();
  return milliseconds > 0 ? milliseconds : undefined;
}
