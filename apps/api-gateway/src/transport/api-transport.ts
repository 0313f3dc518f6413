import { create, type Message } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { present } from '#domain';
import { TorporError } from '#errors';
import { explained, MethodTransport, patternOf, withCallContext } from '#messaging';
import { portVariable, readEnvironment } from '#service-host';
import { tracedFrom } from '#telemetry';
import { HttpRoutes } from '../http-routes.js';
import { publicServices } from '../public-api.js';
import { type ApiCall, type Dispatch, type Listener, type Request } from './api-call.js';
import { serveGrpc } from './grpc-server.js';
import { serveHttp } from './http-server.js';
import { readTlsSettings } from './tls-settings.js';

const streamLimit = 256;

/** Brings gRPC and HTTP/JSON calls to the same controllers. */
@Injectable()
export class ApiTransport extends MethodTransport {
  private readonly listeners: Listener[] = [];
  private openStreams = 0;

  constructor(private readonly pages: HttpRoutes) {
    super();
  }

  listen(callback: (error?: unknown) => void): void {
    this.open().then(() => callback(), callback);
  }

  close(): void {
    for (const listener of this.listeners.splice(0)) listener.close();
  }

  private async open(): Promise<void> {
    const unserved = publicServices
      .flatMap(({ methods }) => methods.map(patternOf))
      .filter((name) => !this.messageHandlers.has(name));
    if (unserved.length > 0) throw new Error(`No controller handles ${unserved.join(', ')}.`);
    const ports = readEnvironment({
      TORPOR_GRPC_PORT: portVariable.default(7400),
      TORPOR_HTTP_PORT: portVariable.default(7401),
    });
    const tls = readTlsSettings();
    if (tls) this.listeners.push(await serveGrpc(tls.port, this.dispatch, tls.credentials));
    this.listeners.push(await serveGrpc(ports.TORPOR_GRPC_PORT, this.dispatch));
    this.listeners.push(await serveHttp(ports.TORPOR_HTTP_PORT, this.dispatch, this.pages));
  }

  private readonly dispatch: Dispatch = {
    single: async (incoming, request) => {
      try {
        return create(
          incoming.method.output,
          (await this.begin({ ...incoming, principal: '' }, request)) as Message,
        );
      } catch (error) {
        throw explained(error);
      }
    },
    stream: (incoming, request) => this.stream({ ...incoming, principal: '' }, request),
  };

  private async *stream(call: ApiCall, request: Request): AsyncGenerator<Message> {
    let replies: AsyncGenerator<Message> | undefined;
    this.openStreams++;
    try {
      if (this.openStreams > streamLimit) throw tooManyStreams();
      const source = (await this.begin(call, request)) as AsyncGenerator<Message>;
      replies = source;
      for (;;) {
        // A generator runs in the context of whoever asks for its next value.
        const reply = await withCallContext(call, () => source.next());
        if (call.signal.aborted) throw cancelled();
        if (reply.done) return;
        yield create(call.method.output, reply.value);
      }
    } catch (error) {
      throw call.signal.aborted ? cancelled() : explained(error);
    } finally {
      this.openStreams--;
      await replies?.return(undefined);
    }
  }

  private begin(call: ApiCall, request: Request): Promise<unknown> {
    const pattern = patternOf(call.method);
    const handler = present(this.messageHandlers.get(pattern));
    return withCallContext(call, () =>
      tracedFrom(call.header('traceparent'), pattern, () => this.invoke(handler, request, call)),
    );
  }
}

const cancelled = (): TorporError =>
  new TorporError({
    code: 'CANCELLED',
    reason: 'CANCELLED',
    message: 'The call was cancelled, or its deadline passed.',
  });

const tooManyStreams = (): TorporError =>
  new TorporError({
    code: 'RESOURCE_EXHAUSTED',
    reason: 'TOO_MANY_STREAMS',
    message: `This gateway has ${streamLimit} streams open, which is its limit. End one, or use another gateway.`,
  });
