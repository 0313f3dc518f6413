import { Module } from '@nestjs/common';
import { APP_GUARD, APP_PIPE } from '@nestjs/core';
import { OutputStore } from '#actor-logs';
import { EventStoreModule } from '#event-store';
import { MessagingModule } from '#messaging';
import { CatalogModule } from '#projections';
import { type ServiceDefinition } from '#service-host';
import { AccessGuard } from './access/access.guard.js';
import { AccessModule } from './access/access.module.js';
import { AdmissionPipe } from './admission.pipe.js';
import { AuditApiModule } from './audit/audit.module.js';
import { CheckModule } from './check/check.module.js';
import { ConsoleModule } from './console/console.module.js';
import { ActorLogsController } from './controllers/actor-logs.controller.js';
import { ActorsController } from './controllers/actors.controller.js';
import { AtespacesController } from './controllers/atespaces.controller.js';
import { BlueprintsController } from './controllers/blueprints.controller.js';
import { InvokeController } from './controllers/invoke.controller.js';
import { OperatorController } from './controllers/operator.controller.js';
import { QuotasController } from './controllers/quotas.controller.js';
import { RegistriesController } from './controllers/registries.controller.js';
import { SecretsController } from './controllers/secrets.controller.js';
import { StacksController } from './controllers/stacks.controller.js';
import { TagsController } from './controllers/tags.controller.js';
import { TemplatesController } from './controllers/templates.controller.js';
import { TimelineController } from './controllers/timeline.controller.js';
import { TimersController } from './controllers/timers.controller.js';
import { VolumesController } from './controllers/volumes.controller.js';
import { WebhooksController } from './controllers/webhooks.controller.js';
import { WorkersController } from './controllers/workers.controller.js';
import { FleetsModule } from './fleets/fleets.module.js';
import { HttpRoutesModule } from './http-routes.js';
import { IdentityModule } from './identity/identity.module.js';
import { ImagesModule } from './images/images.module.js';
import { InsideModule } from './inside/inside.module.js';
import { LogModule } from './log/log.module.js';
import { OpenApiPage } from './openapi-page.js';
import { StatusModule } from './status/status.module.js';
import { ApiTransport } from './transport/api-transport.js';

@Module({
  imports: [
    MessagingModule.register(),
    EventStoreModule,
    AuditApiModule,
    CatalogModule,
    FleetsModule,
    HttpRoutesModule,
    AccessModule,
    IdentityModule,
    ImagesModule,
    InsideModule,
    StatusModule,
    CheckModule,
    ConsoleModule,
    LogModule,
  ],
  controllers: [
    ActorLogsController,
    ActorsController,
    AtespacesController,
    InvokeController,
    OperatorController,
    QuotasController,
    RegistriesController,
    SecretsController,
    StacksController,
    TagsController,
    TemplatesController,
    TimelineController,
    TimersController,
    VolumesController,
    WebhooksController,
    BlueprintsController,
    WorkersController,
  ],
  providers: [
    ApiTransport,
    OpenApiPage,
    OutputStore,
    { provide: APP_GUARD, useClass: AccessGuard },
    { provide: APP_PIPE, useClass: AdmissionPipe },
  ],
})
class ApiGatewayModule {}

export const service: ServiceDefinition = {
  name: 'api-gateway',
  module: ApiGatewayModule,
  transport: ApiTransport,
};
