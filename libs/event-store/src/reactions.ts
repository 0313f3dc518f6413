import type { Message } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import type { JsMsg } from 'nats';
import { backoff, endsWithin, unlessAborted } from '#concurrency';
import type { Kind, ResourceRecord } from '#domain';
import { hasCode, hasReason, messageOf, TorporError } from '#errors';
import { type Address, Background, serveAt, systemPrincipal, withCallContext } from '#messaging';
import { ConsumerService, type RedeliverRequest } from '#protocol';
import { loggerFor, tracedFrom } from '#telemetry';
import type { Commit, LogEntry } from './commit.js';
import { ackWaitMs, consumeDurably } from './durable-consumer.js';
import { EventLog } from './event-log.js';
import { FailedMessages } from './failed-messages.js';
import { sharedCommit } from './recent-commits.js';
import { subjectsOfKind } from './subjects.js';

export type Reaction<State extends ResourceRecord, Event extends Message> = {
  /** Names the durable consumer, which replicas share. A new name starts at the beginning of the log. */
  name: string;
  kind: Kind<State, Event>;
  when(commit: Commit<State, Event>): boolean;
  /** May run more than once for a commit, and beside the runs for later ones. */
  run(commit: Commit<State, Event>): Promise<unknown>;
};

/** `handle` gives nothing for a message that calls for no work, as most do. */
type Handler = { consumer: string; handle(entry: LogEntry): Promise<void> | undefined };

const log = loggerFor('reactions');
const longestWaitMs = 5000;
const longestRunMs = 30 * 60_000;

/** Where a consumer takes calls of `ConsumerService`. */
export const consumerAddress = (name: string): Address => `torpor.consumer.${name}`;

/** With the longest wait between deliveries, about an hour for an obstacle and two minutes for a bug. */
function deliveryLimitFor(error: unknown): number {
  if (hasReason(error, 'LOG_UNREADABLE')) return 1;
  return error instanceof TorporError && !hasCode(error, 'INTERNAL') ? 720 : 30;
}

/** Runs what follows from events, through durable consumers. A message is acknowledged when its work ends. */
@Injectable()
export class Reactions {
  private readonly failed: FailedMessages;

  constructor(
    private readonly events: EventLog,
    private readonly background: Background,
  ) {
    this.failed = new FailedMessages(events);
  }

  add<State extends ResourceRecord, Event extends Message>(reaction: Reaction<State, Event>): void {
    const { name, kind } = reaction;
    const handler: Handler = { consumer: name, handle: (entry) => this.handle(reaction, entry) };
    const deliver = (message: JsMsg): void => this.deliver(handler, message);
    this.background.keep(`The consumer ${name}`, (signal) =>
      consumeDurably(this.events, { name, subjects: subjectsOfKind(kind) }, deliver, signal),
    );
    this.serveRedeliveries(handler);
  }

  private handle<State extends ResourceRecord, Event extends Message>(
    reaction: Reaction<State, Event>,
    entry: LogEntry,
  ): Promise<void> | undefined {
    try {
      const commit = sharedCommit(reaction.kind, entry);
      return reaction.when(commit) ? this.run(reaction, commit) : undefined;
    } catch (error) {
      return Promise.reject(error);
    }
  }

  private async run<State extends ResourceRecord, Event extends Message>(
    reaction: Reaction<State, Event>,
    commit: Commit<State, Event>,
  ): Promise<void> {
    const work = withCallContext({ principal: commit.principal || systemPrincipal }, () =>
      tracedFrom(commit.traceparent, reaction.name, () => reaction.run(commit)),
    );
    if (!(await endsWithin(unlessAborted(work, this.background.signal), longestRunMs)))
      throw new Error(`The work has not ended after ${longestRunMs / 60_000} minutes.`);
  }

  private deliver(handler: Handler, message: JsMsg): void {
    const entry = { sequence: message.seq, subject: message.subject, data: message.data };
    const work = handler.handle(entry);
    if (work) void this.answerAfter(work, handler, message, entry);
    else this.answer(() => message.ack());
  }

  private answer(send: () => void): void {
    if (!this.events.nats.connection.isClosed()) send();
  }

  private async answerAfter(
    work: Promise<void>,
    handler: Handler,
    message: JsMsg,
    entry: LogEntry,
  ): Promise<void> {
    const working = setInterval(() => this.answer(() => message.working()), ackWaitMs / 4);
    const { deliveryCount } = message.info;
    const isSettled = await work.then(
      () => true,
      (error: unknown) =>
        !this.background.signal.aborted && this.givesUp(handler, entry, error, deliveryCount),
    );
    clearInterval(working);
    const waitMs = this.background.signal.aborted
      ? 0
      : Math.round(backoff(deliveryCount, 100, longestWaitMs));
    this.answer(() => (isSettled ? message.ack() : message.nak(waitMs)));
  }

  /** A message is given up only once it is safe among the failed ones. */
  private async givesUp(
    { consumer }: Handler,
    entry: LogEntry,
    err: unknown,
    attempts: number,
  ): Promise<boolean> {
    const { sequence, subject } = entry;
    const details = { err, consumer, sequence, subject, attempts };
    const isKept =
      attempts >= deliveryLimitFor(err) &&
      (await this.failed.keep(consumer, entry, err, attempts).then(
        () => true,
        () => false,
      ));
    if (isKept) {
      log.error(
        details,
        `${consumer} cannot handle message ${sequence}, and keeps it for "torpor failed list": ${messageOf(err)}`,
      );
    } else if (Number.isInteger(Math.log2(attempts))) {
      // On deliveries 1, 2, 4, 8 and so on, so that an outage does not flood the log.
      log.warn(details, `${consumer} failed on message ${sequence}, and will try again: ${messageOf(err)}`);
    }
    return isKept;
  }

  private serveRedeliveries(handler: Handler): void {
    const method = ConsumerService.method.redeliver;
    const redeliver = ({ sequence }: RedeliverRequest): Promise<void> =>
      this.redeliver(handler, Number(sequence));
    serveAt(this.events.nats, consumerAddress(handler.consumer), method, redeliver, this.background.signal);
  }

  private async redeliver({ consumer, handle }: Handler, sequence: number): Promise<void> {
    const { entry, attempts } = await this.failed.get({ consumer, sequence });
    try {
      await handle(entry);
    } catch (cause) {
      this.background.signal.throwIfAborted();
      await this.failed.keep(consumer, entry, cause, attempts + 1);
      throw new TorporError({
        code: 'FAILED_PRECONDITION',
        reason: 'MESSAGE_FAILED_AGAIN',
        message: `${consumer} failed on message ${sequence} again: ${messageOf(cause)}`,
        cause,
      });
    }
    await this.failed.remove({ consumer, sequence });
  }
}
