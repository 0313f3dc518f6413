import { once } from 'node:events';
import * as http from 'node:http';
import * as https from 'node:https';
import { maxAnswerBytes, type Signed, type WireHeaders } from '#blueprint-wire';
import { unlessAborted } from '#concurrency';

const answerLimitMs = 10_000;

/** Further calls to one address wait their turn, within their time. */
const agentOptions = { maxSockets: 32 };
const plain = { request: http.request, agent: new http.Agent(agentOptions) };
const secure = { request: https.request, agent: new https.Agent(agentOptions) };

class Refusal extends Error {}

async function exchange(outgoing: http.ClientRequest): Promise<{ headers: WireHeaders; body: Buffer }> {
  const [response] = (await once(outgoing, 'response')) as [http.IncomingMessage];
  const { statusCode, headers } = response;
  if (statusCode !== 200)
    throw new Refusal(
      `It answered ${statusCode}.${statusCode === 401 ? ' Its process may have another secret.' : ''}`,
    );
  const pieces: Buffer[] = [];
  let bytes = 0;
  for await (const piece of response as AsyncIterable<Buffer>) {
    bytes += piece.length;
    if (bytes > maxAnswerBytes) throw new Refusal(`Its answer is over ${maxAnswerBytes / 1024} KiB.`);
    pieces.push(piece);
  }
  return { headers, body: Buffer.concat(pieces) };
}

/** It follows no redirect. Tenants read its failures, so they tell neither the address nor what was answered. */
export async function post(
  url: string,
  { headers, body }: Signed,
  signal: AbortSignal,
  limitMs = answerLimitMs,
): Promise<{ headers: WireHeaders; body: Buffer }> {
  const { request, agent } = new URL(url).protocol === 'https:' ? secure : plain;
  const outgoing = request(url, { agent, method: 'POST', headers: { ...headers, 'user-agent': 'Torpor' } });
  const limit = AbortSignal.timeout(limitMs);
  try {
    return await unlessAborted(
      unlessAborted(exchange(outgoing.on('error', () => {}).end(body)), limit),
      signal,
    );
  } catch (error) {
    if (error instanceof Refusal) throw error;
    const { code = 'the connection broke' } = error as NodeJS.ErrnoException;
    throw new Refusal(
      limit.aborted ? `It did not answer within ${limitMs / 1000} s.` : `It cannot be reached (${code}).`,
    );
  } finally {
    outgoing.destroy();
  }
}
