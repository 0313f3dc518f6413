import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { type PeerCertificate, TLSSocket } from 'node:tls';
import type { DescMethod } from '@bufbuild/protobuf';
import {
  ConnectError,
  type ConnectRouter,
  createContextKey,
  createContextValues,
  type HandlerContext,
} from '@connectrpc/connect';
import { connectNodeAdapter } from '@connectrpc/connect-node';
import { consolePath } from '#console-links';
import { statusNumber } from '#errors';
import { explained } from '#messaging';
import { createWebServer, listen } from '#service-host';
import type { HttpRoutes } from '../http-routes.js';
import { publicServices } from '../public-api.js';
import {
  type Dispatch,
  elapsedTrailer,
  failureHeaders,
  type IncomingCall,
  type Listener,
  largestRequestBytes,
  type Request,
} from './api-call.js';
import { timeCall } from './call-timer.js';
import { eventSourcePath, serveEventSource } from './event-source.js';
import { reachesInside } from './request-streams.js';

const longestCallMs = 10 * 60_000;
/** Compressing what comes out of an actor would cost the gateway more than all the rest of a copy. */
const asIs = { compressMinBytes: Number.POSITIVE_INFINITY };
const peerKey = createContextKey('');
const certificateKey = createContextKey<PeerCertificate | undefined>(undefined);

function verifiedCertificateOf(socket: Socket): PeerCertificate | undefined {
  const certificate =
    socket instanceof TLSSocket && socket.authorized ? socket.getPeerCertificate() : undefined;
  // A resumed session that never had one counts as authorized.
  return certificate?.raw ? certificate : undefined;
}

/** HTTP/JSON, by the Connect protocol. */
export async function serveHttp(port: number, dispatch: Dispatch, pages: HttpRoutes): Promise<Listener> {
  const routes = (router: ConnectRouter): void => {
    for (const service of publicServices) {
      const handlers = service.methods.map((method) => [method.localName, handlerOf(method, dispatch)]);
      router.service(service, Object.fromEntries(handlers), service.methods.some(reachesInside) ? asIs : {});
    }
  };
  const adapter = connectNodeAdapter({
    routes,
    contextValues: ({ socket }) =>
      createContextValues()
        .set(peerKey, socket.remoteAddress ?? '')
        .set(certificateKey, verifiedCertificateOf(socket)),
    readMaxBytes: largestRequestBytes,
    jsonOptions: { ignoreUnknownFields: false },
    fallback: (_request, response) => {
      const message =
        'There is no such method. Call POST /PACKAGE.Service/Method, as in /ateapi.Control/GetActor.';
      response.writeHead(404, { 'content-type': 'application/json' });
      response.end(JSON.stringify({ code: 'unimplemented', message }));
    },
  });
  const eventSource: RequestListener = (request, response) =>
    serveEventSource(request, response, dispatch, {
      peerAddress: request.socket.remoteAddress ?? '',
      clientCertificate: verifiedCertificateOf(request.socket),
    });
  const server = createWebServer(
    { requestTimeout: longestCallMs, identifiesClients: true },
    (request, response) => {
      const path = pagePathOf(request);
      const page = path === eventSourcePath ? eventSource : pages.get(path ?? '');
      // A connection that is kept alive would hold up a gateway that stops.
      response.once('close', () => server.listening || server.closeIdleConnections());
      (page ?? (isForm(request) ? refuseForm : adapter))(request, response);
    },
  );
  await listen(server, port);
  return {
    drain: () => new Promise((resolve) => server.close(resolve)),
    close: () => server.closeAllConnections(),
  };
}

function pagePathOf({ method, url }: IncomingMessage): string | undefined {
  if (url?.startsWith(consolePath)) return consolePath;
  return method === 'GET' ? url?.split('?')[0] : undefined;
}

/** What curl sends unless it is told otherwise. Connect would refuse it without a word. */
const isForm = ({ method, headers }: IncomingMessage): boolean =>
  method === 'POST' && !/^application\/(json|proto|connect\+|grpc)/i.test(headers['content-type'] ?? '');

function refuseForm(_request: IncomingMessage, response: ServerResponse): void {
  const message = 'Send the header "content-type: application/json".';
  response.writeHead(415, { 'content-type': 'application/json' });
  response.end(JSON.stringify({ code: 'invalid_argument', message }));
}

function handlerOf(
  method: DescMethod,
  dispatch: Dispatch,
): (request: Request, context: HandlerContext) => unknown {
  return method.methodKind === 'server_streaming'
    ? async function* (request, context) {
        const { incoming, succeed, fail } = begin(method, context);
        try {
          yield* dispatch.stream(incoming, request);
          succeed();
        } catch (error) {
          fail(error);
        }
      }
    : async (request, context) => {
        const { incoming, succeed, fail } = begin(method, context);
        const response = await dispatch.single(incoming, request).catch(fail);
        succeed();
        return response;
      };
}

function begin(
  method: DescMethod,
  { requestHeader, responseTrailer, signal, values }: HandlerContext,
): { incoming: IncomingCall; succeed(): void; fail(error: unknown): never } {
  const end = timeCall(method);
  return {
    incoming: {
      method,
      header: (name) => requestHeader.get(name) ?? undefined,
      signal,
      peerAddress: values.get(peerKey),
      clientCertificate: values.get(certificateKey),
    },
    succeed: () => responseTrailer.set(elapsedTrailer, end('OK')),
    fail(error) {
      const failure = explained(error);
      const { code, message } = failure;
      responseTrailer.set(elapsedTrailer, end(code));
      throw new ConnectError(message, statusNumber(code), failureHeaders(failure));
    },
  };
}
