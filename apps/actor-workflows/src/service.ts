import { Module } from '@nestjs/common';
import { EventStoreModule } from '#event-store';
import { MessagingModule, NatsTransport } from '#messaging';
import { CatalogModule } from '#projections';
import type { ServiceDefinition } from '#service-host';
import { ActorsController } from './actors.controller.js';
import { AtespaceDeletion } from './atespace-deletion.js';
import { AtespacesController } from './atespaces.controller.js';
import { Agents } from './lifecycle/agents.js';
import { IdlePolicies } from './lifecycle/idle-policies.js';
import { LifecycleController } from './lifecycle/lifecycle.controller.js';
import { Steps } from './lifecycle/steps.js';
import { Verbs } from './lifecycle/verbs.js';
import { WorkerLosses } from './lifecycle/worker-losses.js';
import { Workflows } from './lifecycle/workflows.js';
import { TemplatesController } from './templates.controller.js';

@Module({
  imports: [MessagingModule.register(), EventStoreModule, CatalogModule],
  controllers: [ActorsController, AtespacesController, LifecycleController, TemplatesController],
  providers: [Agents, AtespaceDeletion, IdlePolicies, Steps, Verbs, WorkerLosses, Workflows],
})
class ActorWorkflowsModule {}

export const service: ServiceDefinition = {
  name: 'actor-workflows',
  module: ActorWorkflowsModule,
  transport: NatsTransport,
};
