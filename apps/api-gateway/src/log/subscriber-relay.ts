import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { messageOf } from '#errors';
import { Nats } from '#messaging';
import { loggerFor } from '#telemetry';
import { fromSubscribers, relayed } from './subscriber-requests.js';

const log = loggerFor('subscribers');

/**
 * Passes subscribers' requests on to JetStream, which then sends them their messages directly. NATS checks no reply
 * subject, so a user that could ask JetStream itself could have an answer stored as an event.
 */
@Injectable()
export class SubscriberRelay implements OnApplicationBootstrap {
  constructor(private readonly nats: Nats) {}

  onApplicationBootstrap(): void {
    const { connection } = this.nats;
    connection.subscribe(fromSubscribers, {
      queue: 'subscriber-relay',
      callback(error, message) {
        // What a subscription's callback throws ends the connection.
        try {
          const next = error ? undefined : relayed(message);
          if (next) connection.publish(next.subject, next.data, { reply: next.reply || undefined });
        } catch (err) {
          log.debug({ err }, `A subscriber's request was dropped: ${messageOf(err)}`);
        }
      },
    });
  }
}
