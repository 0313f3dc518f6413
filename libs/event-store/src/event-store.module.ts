import { Global, Module } from '@nestjs/common';
import { Nats } from '#messaging';
import { EventLog } from './event-log.js';
import { FailedMessages } from './failed-messages.js';
import { LogReader } from './log-reader.js';
import { LogState } from './log-state.js';
import { Purges } from './purges.js';
import { Reactions } from './reactions.js';
import { Reservations } from './reservations.js';
import { Resources } from './resources.js';

@Global()
@Module({
  providers: [
    { provide: EventLog, inject: [Nats], useFactory: (nats: Nats) => EventLog.open(nats) },
    FailedMessages,
    LogReader,
    LogState,
    Purges,
    Reactions,
    Reservations,
    Resources,
  ],
  exports: [EventLog, FailedMessages, LogReader, LogState, Purges, Reactions, Reservations, Resources],
})
export class EventStoreModule {}
