import { create, isMessage, type Message } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { Denials } from '#authentication';
import { endsWithin } from '#concurrency';
import { present } from '#domain';
import { explained, MethodTransport, patternOf, withCallContext } from '#messaging';
import { readVariables } from '#service-host';
import { tracedFrom } from '#telemetry';
import { allListenersUseTls } from '#tls';
import { attemptOf } from '../access/attempt.js';
import { Changes } from '../audit/changes.js';
import { HttpRoutes } from '../http-routes.js';
import { publicServices } from '../public-api.js';
import { type ApiCall, type Dispatch, type Listener, type Request } from './api-call.js';
import { serveGrpc } from './grpc-server.js';
import { serveHttp } from './http-server.js';
import { handleUntil, LastingCalls, reachesInside } from './request-streams.js';
import { ResponseStreams } from './response-streams.js';

const closingLimitMs = 4000;
const lastAnswersMs = 500;
const insideStreamLimit = 4096;

/** Brings gRPC and HTTP/JSON calls to the same controllers. */
@Injectable()
export class ApiTransport extends MethodTransport {
  private readonly listeners: Listener[] = [];
  private readonly streams = new ResponseStreams();
  /** Apart from the rest, since each is cheap and a terminal's lasts for hours. */
  private readonly insideStreams = new ResponseStreams(insideStreamLimit);
  private readonly lasting = new LastingCalls();

  constructor(
    private readonly pages: HttpRoutes,
    private readonly denials: Denials,
    private readonly changes: Changes,
  ) {
    super();
  }

  listen(callback: (error?: unknown) => void): void {
    this.open().then(() => callback(), callback);
  }

  /** Takes no more calls, and gives those under way a little time. */
  async close(): Promise<void> {
    const listeners = this.listeners.splice(0);
    this.streams.endAll();
    this.insideStreams.endAll();
    const drained = Promise.all(listeners.map(({ drain }) => drain()));
    await endsWithin(drained, closingLimitMs - lastAnswersMs);
    this.lasting.endAll();
    await endsWithin(drained, lastAnswersMs);
    for (const { close } of listeners) close();
  }

  private async open(): Promise<void> {
    const unserved = publicServices
      .flatMap(({ methods }) => methods.map(patternOf))
      .filter((name) => !this.messageHandlers.has(name));
    if (unserved.length > 0) throw new Error(`No controller handles ${unserved.join(', ')}.`);
    const ports = readVariables('TORPOR_GRPC_PORT', 'TORPOR_HTTP_PORT', 'TORPOR_TLS_PORT');
    if (ports.TORPOR_TLS_PORT)
      this.listeners.push(await serveGrpc(ports.TORPOR_TLS_PORT, this.dispatch, { tls: true }));
    this.listeners.push(
      await serveGrpc(ports.TORPOR_GRPC_PORT, this.dispatch, { tls: allListenersUseTls() }),
    );
    this.listeners.push(await serveHttp(ports.TORPOR_HTTP_PORT, this.dispatch, this.pages));
  }

  private readonly dispatch: Dispatch = {
    single: async (incoming, request) => {
      try {
        const call: ApiCall = { ...incoming, principal: '' };
        const response =
          isMessage(request) && !reachesInside(call.method)
            ? this.begin(call, request)
            : this.lasting.run(call, request, (allowed) => this.begin(call, allowed));
        return create(incoming.method.output, (await response) as Message);
      } catch (error) {
        throw explained(error);
      }
    },
    stream: (incoming, request) =>
      (reachesInside(incoming.method) ? this.insideStreams : this.streams).run(incoming, (call) =>
        isMessage(request)
          ? this.begin(call, request)
          : handleUntil(call.signal, request, (allowed) => this.begin(call, allowed)),
      ),
  };

  private begin(call: ApiCall, request: Request): Promise<unknown> {
    const pattern = patternOf(call.method);
    const handler = present(this.messageHandlers.get(pattern));
    return withCallContext(call, () =>
      tracedFrom(call.header('traceparent'), pattern, () => this.invoke(handler, request, call)),
    ).catch(async (error: unknown) => {
      if (this.changes.covers(call) || call.stream?.signal.aborted) throw error;
      await this.denials.note(error, attemptOf(call, request, error));
      await this.changes.noteFailure(call, request, error);
      throw error;
    });
  }
}
