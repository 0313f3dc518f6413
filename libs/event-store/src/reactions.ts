import type { Message } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { AckPolicy, type JsMsg, nanos } from 'nats';
import { backoff, unlessAborted } from '#concurrency';
import type { Kind, ResourceRecord } from '#domain';
import { hasReason, messageOf } from '#errors';
import { Background, systemPrincipal, withCallContext } from '#messaging';
import { loggerFor, tracedFrom } from '#telemetry';
import { type Commit, decodeCommit } from './commit.js';
import { EventLog } from './event-log.js';
import { streamName, subjectsOfKind } from './subjects.js';

export type Reaction<State extends ResourceRecord, Event extends Message> = {
  /** Names the durable consumer, which replicas share. A new name starts at the beginning of the log. */
  name: string;
  kind: Kind<State, Event>;
  when(commit: Commit<State, Event>): boolean;
  /** May run more than once for a commit, and beside the runs for later ones. */
  run(commit: Commit<State, Event>): Promise<unknown>;
};

const log = loggerFor('reactions');

/** How long after a process dies another takes over its work. */
const ackWaitMs = 10_000;
const inFlightLimit = 1024;
/** With the longest wait between deliveries, about an hour. */
const deliveryLimit = 720;
const longestWaitMs = 5000;

/** Runs what follows from events, through durable consumers. A message is acknowledged when its work ends. */
@Injectable()
export class Reactions {
  constructor(
    private readonly events: EventLog,
    private readonly background: Background,
  ) {}

  add<State extends ResourceRecord, Event extends Message>(reaction: Reaction<State, Event>): void {
    this.background.keep(`The consumer ${reaction.name}`, async (signal) => {
      await this.events.manager.consumers.add(streamName, {
        durable_name: reaction.name,
        filter_subject: subjectsOfKind(reaction.kind),
        ack_policy: AckPolicy.Explicit,
        ack_wait: nanos(ackWaitMs),
        max_ack_pending: inFlightLimit,
      });
      const consumer = await this.events.client.consumers.get(streamName, reaction.name);
      const messages = await consumer.consume({
        expires: ackWaitMs,
        abort_on_missing_resource: true,
        callback: (message) => void this.deliver(reaction, message),
      });
      try {
        const failure = await unlessAborted(messages.closed(), signal);
        if (failure) throw failure;
      } finally {
        messages.stop();
      }
    });
  }

  private async deliver<State extends ResourceRecord, Event extends Message>(
    reaction: Reaction<State, Event>,
    message: JsMsg,
  ): Promise<void> {
    const { signal } = this.background;
    let working: NodeJS.Timeout | undefined;
    try {
      const commit = decodeCommit(reaction.kind, {
        sequence: message.seq,
        subject: message.subject,
        data: message.data,
      });
      if (reaction.when(commit)) {
        working = setInterval(() => message.working(), ackWaitMs / 4);
        const work = withCallContext({ principal: commit.principal || systemPrincipal }, () =>
          tracedFrom(commit.traceparent, reaction.name, () => reaction.run(commit)),
        );
        await unlessAborted(work, signal);
      }
      message.ack();
    } catch (err) {
      if (signal.aborted) message.nak();
      else retryOrGiveUp(reaction.name, message, err);
    } finally {
      clearInterval(working);
    }
  }
}

function retryOrGiveUp(consumer: string, message: JsMsg, err: unknown): void {
  const { deliveryCount } = message.info;
  const details = { err, consumer, sequence: message.seq, subject: message.subject, deliveryCount };
  if (deliveryCount >= deliveryLimit || hasReason(err, 'LOG_UNREADABLE')) {
    log.error(
      details,
      `${consumer} cannot handle message ${message.seq}, and gives it up: ${messageOf(err)}`,
    );
    message.term();
    return;
  }
  // On deliveries 1, 2, 4, 8 and so on, so that an outage does not flood the log.
  if (Number.isInteger(Math.log2(deliveryCount))) {
    log.warn(details, `${consumer} failed on message ${message.seq}, and will try again: ${messageOf(err)}`);
  }
  message.nak(Math.round(backoff(deliveryCount, 100, longestWaitMs)));
}
