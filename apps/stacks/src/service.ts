import { Module } from '@nestjs/common';
import { Mandates } from '#authentication';
import { EventStoreModule } from '#event-store';
import { MessagingModule, NatsTransport } from '#messaging';
import { CatalogModule } from '#projections';
import type { ServiceDefinition } from '#service-host';
import { capacityControllers, capacityProviders } from './capacity/index.js';
import { CompositionTriggersController, compositionProviders } from './composition/index.js';
import { Dependencies } from './dependencies.js';
import { Evaluator } from './evaluator.js';
import { operatorProviders } from './operators/index.js';
import { References } from './references.js';
import { RevisionsController } from './revisions.controller.js';
import { TeardownController } from './teardown.controller.js';
import { TriggersController } from './triggers.controller.js';

@Module({
  imports: [MessagingModule.register(), EventStoreModule, CatalogModule],
  controllers: [
    CompositionTriggersController,
    ...capacityControllers,
    RevisionsController,
    TeardownController,
    TriggersController,
  ],
  providers: [
    Dependencies,
    Evaluator,
    Mandates,
    References,
    ...capacityProviders,
    ...operatorProviders,
    ...compositionProviders,
  ],
})
class StacksModule {}

export const service: ServiceDefinition = {
  name: 'stacks',
  module: StacksModule,
  transport: NatsTransport,
};
