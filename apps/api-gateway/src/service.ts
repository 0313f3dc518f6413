import { Module } from '@nestjs/common';
import { APP_GUARD, APP_PIPE } from '@nestjs/core';
import { Authenticator } from '#authentication';
import { EventStoreModule } from '#event-store';
import { MessagingModule } from '#messaging';
import { CatalogModule } from '#projections';
import { type ServiceDefinition, storeProvider } from '#service-host';
import { AdmissionPipe } from './admission.pipe.js';
import { AuthenticationGuard } from './authentication.guard.js';
import { ActorsController } from './controllers/actors.controller.js';
import { AtespacesController } from './controllers/atespaces.controller.js';
import { ImagesController } from './controllers/images.controller.js';
import { TemplatesController } from './controllers/templates.controller.js';
import { UnimplementedController } from './controllers/unimplemented.controller.js';
import { WorkersController } from './controllers/workers.controller.js';
import { ApiTransport } from './transport/api-transport.js';

@Module({
  imports: [MessagingModule.register(), EventStoreModule, CatalogModule],
  controllers: [
    ActorsController,
    AtespacesController,
    ImagesController,
    TemplatesController,
    UnimplementedController,
    WorkersController,
  ],
  providers: [
    ApiTransport,
    Authenticator,
    storeProvider,
    { provide: APP_GUARD, useClass: AuthenticationGuard },
    { provide: APP_PIPE, useClass: AdmissionPipe },
  ],
})
class ApiGatewayModule {}

export const service: ServiceDefinition = {
  name: 'api-gateway',
  module: ApiGatewayModule,
  transport: ApiTransport,
};
