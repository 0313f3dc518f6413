import { Module } from '@nestjs/common';
import { AuditModule } from '#audit';
import { Authenticator, Denials } from '#authentication';
import { EventStoreModule } from '#event-store';
import { MessagingModule, NatsTransport } from '#messaging';
import type { ServiceDefinition } from '#service-host';
import { Gate } from './gate.js';
import { IngressServer } from './ingress-server.js';
import { RouterConfig } from './router-config.js';
import { RouterMetrics } from './router-metrics.js';
import { Routes } from './routes.js';
import { Connector } from './waking/connector.js';
import { Wakes } from './waking/wakes.js';

@Module({
  imports: [MessagingModule.register(), EventStoreModule, AuditModule],
  providers: [
    Authenticator,
    Denials,
    Gate,
    Connector,
    IngressServer,
    RouterConfig,
    RouterMetrics,
    Routes,
    Wakes,
  ],
})
class RouterModule {}

export const service: ServiceDefinition = { name: 'router', module: RouterModule, transport: NatsTransport };
