import { create, type Message } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { present } from '#domain';
import { explained, MethodTransport, patternOf, withCallContext } from '#messaging';
import { portVariable, readEnvironment } from '#service-host';
import { tracedFrom } from '#telemetry';
import { HttpRoutes } from '../http-routes.js';
import { publicServices } from '../public-api.js';
import { type ApiCall, type Dispatch, type Listener } from './api-call.js';
import { serveGrpc } from './grpc-server.js';
import { serveHttp } from './http-server.js';
import { readTlsSettings } from './tls-settings.js';

/** Brings gRPC and HTTP/JSON calls to the same controllers. */
@Injectable()
export class ApiTransport extends MethodTransport {
  private readonly listeners: Listener[] = [];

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

  private readonly dispatch: Dispatch = async (incoming, request) => {
    const call: ApiCall = { ...incoming, principal: '' };
    const pattern = patternOf(call.method);
    const handler = present(this.messageHandlers.get(pattern));
    try {
      const reply = await withCallContext(call, () =>
        tracedFrom(call.header('traceparent'), pattern, () => this.invoke(handler, request, call)),
      );
      return create(call.method.output, reply as Message);
    } catch (error) {
      throw explained(error);
    }
  };
}
