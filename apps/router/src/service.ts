import { Module } from '@nestjs/common';
import { Authenticator } from '#authentication';
import { EventStoreModule } from '#event-store';
import { MessagingModule, NatsTransport } from '#messaging';
import type { ServiceDefinition } from '#service-host';
import { Connector } from './connector.js';
import { IngressServer } from './ingress-server.js';
import { RouterConfig } from './router-config.js';
import { Routes } from './routes.js';

@Module({
  imports: [MessagingModule.register(), EventStoreModule],
  providers: [Authenticator, Connector, IngressServer, RouterConfig, Routes],
})
class RouterModule {}

export const service: ServiceDefinition = { name: 'router', module: RouterModule, transport: NatsTransport };
