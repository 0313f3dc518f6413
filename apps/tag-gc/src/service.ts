import { Module } from '@nestjs/common';
import { EventStoreModule } from '#event-store';
import { MessagingModule, NatsTransport } from '#messaging';
import { HoldsModule } from '#projections';
import { type ServiceDefinition, SnapshotStores, storeProvider } from '#service-host';
import { ImagesModule } from './images/images.module.js';
import { SnapshotCollector } from './snapshot-collector.js';
import { StorageController } from './storage.controller.js';
import { TagsController } from './tags.controller.js';

@Module({
  imports: [MessagingModule.register(), EventStoreModule, HoldsModule, ImagesModule],
  controllers: [StorageController, TagsController],
  providers: [SnapshotCollector, SnapshotStores, storeProvider],
})
class TagGcModule {}

export const service: ServiceDefinition = { name: 'tag-gc', module: TagGcModule, transport: NatsTransport };
