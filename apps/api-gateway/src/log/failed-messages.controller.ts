import { timestampFromDate } from '@bufbuild/protobuf/wkt';
import { Controller } from '@nestjs/common';
import {
  commitJsonOf,
  consumerAddress,
  FailedMessages,
  type FailureKey,
  type FailureRecord,
  inFailureOrder,
  type LogEntry,
} from '#event-store';
import { Bus, Handles, type Reply } from '#messaging';
import {
  ConsumerService,
  type DismissFailedMessageRequest,
  type ListFailedMessagesRequest,
  LogService,
  type RetryFailedMessageRequest,
} from '#protocol';
import { invalidPageToken } from '../paging.js';

const { listFailedMessages, retryFailedMessage, dismissFailedMessage } = LogService.method;
const largestPage = 100;

@Controller()
export class FailedMessagesController {
  constructor(
    private readonly failed: FailedMessages,
    private readonly bus: Bus,
  ) {}

  @Handles(listFailedMessages)
  async list({
    consumer,
    pageSize,
    pageToken,
  }: ListFailedMessagesRequest): Promise<Reply<typeof listFailedMessages>> {
    const after = pageToken ? readToken(pageToken) : undefined;
    const keys = (await this.failed.keys()).filter(
      (key) => (!consumer || key.consumer === consumer) && (!after || inFailureOrder(key, after) > 0),
    );
    const page = keys.slice(0, Math.min(pageSize || largestPage, largestPage));
    const records = await Promise.all(page.map((key) => this.failed.find(key)));
    const last = keys.length > page.length ? page.at(-1) : undefined;
    return {
      messages: records
        .filter((record): record is FailureRecord => record !== undefined)
        .map(({ consumer, sequence, entry, failure, failedAt, attempts }) => ({
          consumer,
          sequence: BigInt(sequence),
          subject: entry.subject,
          eventTypes: eventTypesOf(entry),
          failure,
          failTime: timestampFromDate(failedAt),
          attempts,
        })),
      nextPageToken: last && Buffer.from(`${last.sequence}/${last.consumer}`).toString('base64url'),
    };
  }

  @Handles(retryFailedMessage)
  async retry({ consumer, sequence }: RetryFailedMessageRequest): Promise<Reply<typeof retryFailedMessage>> {
    // Here too, so that a mistyped consumer is not reported as a service that is down.
    await this.failed.get({ consumer, sequence: Number(sequence) });
    await this.bus.call(ConsumerService.method.redeliver, { sequence }, { to: consumerAddress(consumer) });
    return {};
  }

  @Handles(dismissFailedMessage)
  async dismiss({
    consumer,
    sequence,
  }: DismissFailedMessageRequest): Promise<Reply<typeof dismissFailedMessage>> {
    await this.failed.remove(await this.failed.get({ consumer, sequence: Number(sequence) }));
    return {};
  }
}

function eventTypesOf(entry: LogEntry): string[] {
  try {
    return commitJsonOf(entry).events.map(({ type }) => String(type));
  } catch {
    return [];
  }
}

function readToken(token: string): FailureKey {
  const [, sequence, consumer] =
    /^(\d+)\/([a-z0-9-]+)$/.exec(Buffer.from(token, 'base64url').toString()) ?? [];
  if (consumer) return { consumer, sequence: Number(sequence) };
  throw invalidPageToken();
}
