import type { RequestListener } from 'node:http';
import { toJsonString } from '@bufbuild/protobuf';
import { messageOf } from '#errors';
import { ReportHealthResponseSchema } from '#protocol';
import { prometheusContentType } from '#telemetry';
import { readVariable } from './environment.js';
import { listen } from './listen.js';
import { createWebServer } from './secure-listeners.js';
import { thisProcess } from './this-process.js';

type Page = { status?: number; type?: string; body: string };

const page =
  (render: () => Promise<Page>): RequestListener =>
  async (_request, response) => {
    const failed = (error: unknown): Page => ({ status: 500, body: `${messageOf(error)}\n` });
    const { status = 200, type = 'text/plain; charset=utf-8', body } = await render().catch(failed);
    response.writeHead(status, { 'content-type': type, 'cache-control': 'no-store' }).end(body);
  };

async function readiness(): Promise<Page> {
  const health = await thisProcess.health();
  const ready = thisProcess.phase === 'serving' && health.services.every(({ cause }) => !cause);
  const body = `${toJsonString(ReportHealthResponseSchema, health)}\n`;
  return { status: ready ? 200 : 503, type: 'application/json', body };
}

/** Liveness, readiness and metrics, by path. */
export const operationsPages = (scrape: () => Promise<string>): Map<string, RequestListener> =>
  new Map([
    ['/healthz', page(async () => ({ body: 'ok\n' }))],
    ['/readyz', page(readiness)],
    ['/metrics', page(async () => ({ type: prometheusContentType, body: await scrape() }))],
  ]);

/** Serves this process's own pages for as long as it lives, and gives their port. */
export function serveOperations(): Promise<number> {
  const pages = operationsPages(async () => (await thisProcess.metrics()).text);
  const notFound = page(async () => ({
    status: 404,
    body: `The pages here are ${[...pages.keys()].join(', ')}.\n`,
  }));
  const server = createWebServer({}, (request, response) =>
    (pages.get(request.url?.split('?')[0] ?? '') ?? notFound)(request, response),
  );
  return listen(server, readVariable('TORPOR_OPERATIONS_PORT'));
}
