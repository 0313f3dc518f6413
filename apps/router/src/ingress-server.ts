import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { TorporError } from '#errors';
import { explained } from '#messaging';
import { listen } from '#service-host';
import { tracedFrom } from '#telemetry';
import { Connector } from './connector.js';
import { proxy, tokenHeader } from './proxy.js';
import { refuse } from './refusal.js';
import { RouterConfig } from './router-config.js';
import { Routes } from './routes.js';
import { targetOf } from './target.js';

const callerLeft = new TorporError({
  code: 'CANCELLED',
  reason: 'CALLER_LEFT',
  message: 'The caller went away.',
});

@Injectable()
export class IngressServer implements OnApplicationBootstrap, OnModuleDestroy {
  // No limit on a whole request, since a body may stream for long. The proxy bounds silence instead.
  private readonly server = createServer(
    { requestTimeout: 0, headersTimeout: 60_000 },
    (request, response) => {
      tracedFrom(request.headers.traceparent?.toString(), 'ingress', () =>
        this.serve(request, response),
      ).catch((error: unknown) => refuse(response, explained(error)));
    },
  );

  constructor(
    private readonly routes: Routes,
    private readonly connector: Connector,
    private readonly config: RouterConfig,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    await listen(this.server, this.config.port);
  }

  onModuleDestroy(): void {
    this.server.close().closeAllConnections();
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const caller = new AbortController();
    response.on('close', () => caller.abort(callerLeft));
    const target = targetOf(request.headers, this.config.domain);
    const route = await this.routes.find(target, request.headers[tokenHeader]?.toString());
    const actor = await this.connector.connect(route, caller.signal);
    response.on('close', () => actor.destroy());
    if (caller.signal.aborted) actor.destroy();
    else await proxy(request, response, actor);
  }
}
