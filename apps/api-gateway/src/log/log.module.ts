import { Module } from '@nestjs/common';
import { ReplaysModule } from '#projections';
import { EventsController } from './events.controller.js';
import { FailedMessagesController } from './failed-messages.controller.js';
import { FailureMetrics } from './failure-metrics.js';
import { ReplayController } from './replay.controller.js';

@Module({
  imports: [ReplaysModule],
  controllers: [EventsController, FailedMessagesController, ReplayController],
  providers: [FailureMetrics],
})
export class LogModule {}
