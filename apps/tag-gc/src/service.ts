import { Module } from '@nestjs/common';
import { EventStoreModule } from '#event-store';
import { MessagingModule, NatsTransport } from '#messaging';
import { HoldsModule } from '#projections';
import { type ServiceDefinition, storeProvider } from '#service-host';
import { Collector } from './collector.js';
import { ImagesModule } from './images/images.module.js';

@Module({
  imports: [MessagingModule.register(), EventStoreModule, HoldsModule, ImagesModule],
  providers: [Collector, storeProvider],
})
class TagGcModule {}

export const service: ServiceDefinition = { name: 'tag-gc', module: TagGcModule, transport: NatsTransport };
