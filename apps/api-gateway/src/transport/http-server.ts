import { createServer } from 'node:http';
import type { DescMethod, Message } from '@bufbuild/protobuf';
import { ConnectError, type ConnectRouter, type HandlerContext } from '@connectrpc/connect';
import { connectNodeAdapter } from '@connectrpc/connect-node';
import { statusNumber } from '#errors';
import { explained } from '#messaging';
import { listen } from '#service-host';
import type { HttpRoutes } from '../http-routes.js';
import { publicServices } from '../public-api.js';
import {
  type Dispatch,
  elapsedTrailer,
  type Listener,
  largestRequestBytes,
  reasonTrailer,
} from './api-call.js';
import { timeCall } from './call-timer.js';

const longestCallMs = 10 * 60_000;

/** HTTP/JSON, by the Connect protocol. */
export async function serveHttp(port: number, dispatch: Dispatch, pages: HttpRoutes): Promise<Listener> {
  const routes = (router: ConnectRouter): void => {
    for (const service of publicServices) {
      const handlers = service.methods.map((method) => [method.localName, handlerOf(method, dispatch)]);
      router.service(service, Object.fromEntries(handlers));
    }
  };
  const adapter = connectNodeAdapter({
    routes,
    readMaxBytes: largestRequestBytes,
    jsonOptions: { ignoreUnknownFields: false },
    fallback: (_request, response) => {
      const message =
        'There is no such method. Call POST /PACKAGE.Service/Method, as in /ateapi.Control/GetActor.';
      response.writeHead(404, { 'content-type': 'application/json' });
      response.end(JSON.stringify({ code: 'unimplemented', message }));
    },
  });
  const server = createServer({ requestTimeout: longestCallMs }, (request, response) => {
    const page = request.method === 'GET' ? pages.get(request.url?.split('?')[0] ?? '') : undefined;
    (page ?? adapter)(request, response);
  });
  await listen(server, port);
  return { close: () => server.close().closeAllConnections() };
}

const handlerOf =
  (method: DescMethod, dispatch: Dispatch) =>
  async (request: Message | AsyncIterable<Message>, context: HandlerContext): Promise<Message> => {
    const end = timeCall(method);
    try {
      const response = await dispatch(
        { method, header: (name) => context.requestHeader.get(name) ?? undefined },
        request,
      );
      context.responseTrailer.set(elapsedTrailer, end('OK'));
      return response;
    } catch (error) {
      const { code, reason, message } = explained(error);
      context.responseTrailer.set(elapsedTrailer, end(code));
      throw new ConnectError(message, statusNumber(code), { [reasonTrailer]: reason });
    }
  };
