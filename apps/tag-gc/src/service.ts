import { Module } from '@nestjs/common';
import { EventStoreModule, RetentionModule } from '#event-store';
import { MessagingModule, NatsTransport } from '#messaging';
import { HoldsModule } from '#projections';
import { QuotasModule } from '#quotas';
import type { ServiceDefinition } from '#service-host';
import { ImagesModule } from './images/images.module.js';
import { KeyCollector } from './key-collector.js';
import { ProbeCollector } from './probe-collector.js';
import { PurgeModule } from './purge/purge.module.js';
import { SnapshotCollector } from './snapshot-collector.js';
import { StorageController } from './storage.controller.js';
import { StoresModule } from './store-claims.js';
import { TagsController } from './tags.controller.js';

@Module({
  imports: [
    MessagingModule.register(),
    EventStoreModule,
    HoldsModule,
    ImagesModule,
    PurgeModule,
    QuotasModule,
    RetentionModule,
    StoresModule,
  ],
  controllers: [StorageController, TagsController],
  providers: [KeyCollector, ProbeCollector, SnapshotCollector],
})
class TagGcModule {}

export const service: ServiceDefinition = { name: 'tag-gc', module: TagGcModule, transport: NatsTransport };
