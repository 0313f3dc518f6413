import { Module } from '@nestjs/common';
import { AuditModule } from '#audit';
import { Authenticator, Denials } from '#authentication';
import { EventStoreModule, LogMirror } from '#event-store';
import { MessagingModule, NatsTransport } from '#messaging';
import type { ServiceDefinition } from '#service-host';
import { TunnelCertificate } from '#tunnel';
import { Gate } from './gate.js';
import { IngressServer } from './ingress-server.js';
import { Lanes } from './reuse/lanes.js';
import { RouterConfig } from './router-config.js';
import { RouterMetrics } from './router-metrics.js';
import { Routes } from './routes.js';
import { routerCertificate, Tunnels } from './tunnels.js';
import { Connector } from './waking/connector.js';
import { Wakes } from './waking/wakes.js';

const certificateWaitMs = 10_000;

@Module({
  imports: [MessagingModule.register(), EventStoreModule, AuditModule],
  providers: [
    Authenticator,
    Denials,
    Gate,
    Connector,
    IngressServer,
    Lanes,
    LogMirror,
    RouterConfig,
    RouterMetrics,
    Routes,
    routerCertificate,
    Tunnels,
    Wakes,
  ],
})
class RouterModule {}

export const service: ServiceDefinition = {
  name: 'router',
  module: RouterModule,
  transport: NatsTransport,
  // It starts without one too, and is not ready until it has it.
  afterStart: async (app) => void (await app.get(TunnelCertificate).arrivesWithin(certificateWaitMs)),
};
