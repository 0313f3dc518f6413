import { Module } from '@nestjs/common';
import { EventStoreModule } from '#event-store';
import { MessagingModule, NatsTransport } from '#messaging';
import type { ServiceDefinition } from '#service-host';
import { CacheFeed } from './cache-feed.js';
import { CacheInspectionController } from './cache-inspection.controller.js';
import { CacheReplayController } from './cache-replay.controller.js';
import { Evictor } from './evictor.js';
import { Gangs } from './gangs/gangs.js';
import { Holds } from './gangs/holds.js';
import { ReservationsController } from './gangs/reservations.controller.js';
import { SchedulerController } from './scheduler.controller.js';
import { WaitingRoom } from './waiting-room.js';
import { WorkerCache } from './worker-cache.js';

@Module({
  imports: [MessagingModule.register(), EventStoreModule],
  controllers: [
    CacheInspectionController,
    CacheReplayController,
    ReservationsController,
    SchedulerController,
  ],
  providers: [CacheFeed, Evictor, Gangs, Holds, WaitingRoom, WorkerCache],
})
class SchedulerModule {}

export const service: ServiceDefinition = {
  name: 'scheduler',
  module: SchedulerModule,
  transport: NatsTransport,
};
