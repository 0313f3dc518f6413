import { Module } from '@nestjs/common';
import { ReplaysModule } from '#projections';
import { EventFeed } from './event-feed.js';
import { EventsController } from './events.controller.js';
import { FailedMessagesController } from './failed-messages.controller.js';
import { FailureMetrics } from './failure-metrics.js';
import { ReplayController } from './replay.controller.js';
import { SubscriberRelay } from './subscriber-relay.js';
import { WatchController } from './watch.controller.js';
import { WatchCursors } from './watch-cursors.js';

@Module({
  imports: [ReplaysModule],
  controllers: [EventsController, FailedMessagesController, ReplayController, WatchController],
  providers: [EventFeed, FailureMetrics, SubscriberRelay, WatchCursors],
})
export class LogModule {}
