import { type RequestOptions, request } from 'node:http';
import { text } from 'node:stream/consumers';

export type Answer = { firstByteMs: number; value: unknown };

const timeoutMs = 300_000;

/** One request to the benchmark's actor, by whichever way the options name. */
export function callActor(options: RequestOptions): Promise<Answer> {
  const startedAt = performance.now();
  return new Promise((resolve, reject) => {
    const outgoing = request({ ...options, timeout: timeoutMs }, (response) => {
      const firstByteMs = performance.now() - startedAt;
      text(response)
        .then((body) => {
          if (response.statusCode !== 200) throw new Error(`${options.path}: ${response.statusCode} ${body}`);
          resolve({ firstByteMs, value: JSON.parse(body) });
        })
        .catch(reject);
    });
    outgoing.on('timeout', () => outgoing.destroy(new Error(`${options.path} got no answer.`)));
    outgoing.on('error', reject).end();
  });
}
