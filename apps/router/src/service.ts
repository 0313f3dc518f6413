import { Module } from '@nestjs/common';
import { AuditModule } from '#audit';
import { Authenticator, Denials } from '#authentication';
import { EventStoreModule, LogMirror } from '#event-store';
import { Bus, MessagingModule, NatsTransport } from '#messaging';
import type { ServiceDefinition } from '#service-host';
import { TunnelCertificate } from '#tunnel';
import { Connector, routerCertificateFrom, Tunnels, WaitObserver, Wakes, WakingConfig } from '#waking';
import { Gate } from './gate.js';
import { IngressServer } from './ingress-server.js';
import { ActorChanges } from './kept/actor-changes.js';
import { WebSocketKeeper } from './kept/websocket-keeper.js';
import { Lanes } from './reuse/lanes.js';
import { RouterConfig } from './router-config.js';
import { RouterMetrics } from './router-metrics.js';
import { Routes } from './routes.js';
import { InvokeController } from './single-requests/invoke.controller.js';
import { SingleRequests } from './single-requests/single-requests.js';
import { TimerDeliveryController } from './single-requests/timer-delivery.controller.js';
import { Balancer } from './stacks/balancer.js';
import { PeersController } from './stacks/peers.controller.js';
import { RoleLoads } from './stacks/role-loads.js';
import { RoleRoutes } from './stacks/role-routes.js';
import { RoleTraffic } from './stacks/role-traffic.js';

const certificateWaitMs = 10_000;

@Module({
  imports: [MessagingModule.register(), EventStoreModule, AuditModule],
  controllers: [InvokeController, PeersController, TimerDeliveryController],
  providers: [
    ActorChanges,
    Authenticator,
    Balancer,
    Denials,
    Gate,
    Connector,
    IngressServer,
    Lanes,
    LogMirror,
    RoleLoads,
    RoleRoutes,
    RoleTraffic,
    RouterConfig,
    RouterMetrics,
    Routes,
    SingleRequests,
    Tunnels,
    Wakes,
    WebSocketKeeper,
    { provide: TunnelCertificate, inject: [Bus], useFactory: routerCertificateFrom },
    { provide: WaitObserver, useExisting: RouterMetrics },
    { provide: WakingConfig, useExisting: RouterConfig },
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
