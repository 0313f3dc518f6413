import { type OutgoingHttpHeaders, request } from 'node:http';
import type { Socket } from 'node:net';
import { unlessAborted } from '#concurrency';
import type { Sandbox } from '#sandbox';

export type HttpCall = {
  port: number;
  path: string;
  method?: string;
  headers?: OutgoingHttpHeaders;
  body?: string;
};

/** Calls a program in a sandbox, and gives the status of its answer. */
export async function statusOf(
  sandbox: Sandbox,
  { port, path, method, headers, body }: HttpCall,
  signal: AbortSignal,
): Promise<number> {
  const connecting = sandbox.connect(port);
  try {
    const stream = await unlessAborted(connecting, signal);
    const answer = new Promise<number>((resolve, reject) => {
      request({
        path,
        method,
        headers: { host: 'localhost', ...headers },
        createConnection: () => stream as Socket,
      })
        .on('response', (response) => resolve(response.on('error', () => {}).statusCode ?? 0))
        .on('error', reject)
        .end(body);
    });
    return await unlessAborted(answer, signal);
  } finally {
    connecting.then((stream) => stream.destroy()).catch(() => {});
  }
}
