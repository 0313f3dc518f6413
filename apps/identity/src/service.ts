import { Module } from '@nestjs/common';
import { MessagingModule, NatsTransport } from '#messaging';
import type { ServiceDefinition } from '#service-host';
import { AuthenticationController } from './authentication.controller.js';

@Module({ imports: [MessagingModule.register()], controllers: [AuthenticationController] })
class IdentityModule {}

export const service: ServiceDefinition = {
  name: 'identity',
  module: IdentityModule,
  transport: NatsTransport,
};
