import { Module } from '@nestjs/common';
import { EventStoreModule } from '#event-store';
import { MessagingModule, NatsTransport } from '#messaging';
import { CatalogModule } from '#projections';
import type { ServiceDefinition } from '#service-host';
import { LeaseLedger } from './lease-ledger.js';
import { LeaseWatch } from './lease-watch.js';
import { MembershipController } from './membership.controller.js';
import { NodeAgentsController } from './node-agents.controller.js';
import { PoolMetrics } from './pool-metrics.js';
import { WorkersController } from './workers.controller.js';

@Module({
  imports: [MessagingModule.register(), EventStoreModule, CatalogModule],
  controllers: [MembershipController, NodeAgentsController, WorkersController],
  providers: [LeaseLedger, LeaseWatch, PoolMetrics],
})
class WorkerRegistryModule {}

export const service: ServiceDefinition = {
  name: 'worker-registry',
  module: WorkerRegistryModule,
  transport: NatsTransport,
};
