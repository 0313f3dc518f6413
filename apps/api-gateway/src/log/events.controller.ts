import { timestampDate, timestampFromMs } from '@bufbuild/protobuf/wkt';
import { Controller } from '@nestjs/common';
import { Ctx, Payload } from '@nestjs/microservices';
import { TorporError } from '#errors';
import { EventLog, type Horizon } from '#event-store';
import { Handles, type Reply } from '#messaging';
import { type LoggedEvent, LogService, type ReadEventsRequest } from '#protocol';
import { Selection, StackHistory } from '#public-events';
import { currentAccess } from '../access/current-call.js';
import type { ApiCall } from '../transport/api-call.js';
import { EventFeed, type Portion } from './event-feed.js';
import { EventSight } from './event-sight.js';

const { readEvents } = LogService.method;

type Response = Reply<typeof readEvents>;

@Controller()
export class EventsController {
  constructor(
    private readonly log: EventLog,
    private readonly feed: EventFeed,
  ) {}

  @Handles(readEvents)
  async *read(@Payload() request: ReadEventsRequest, @Ctx() { signal }: ApiCall): AsyncGenerator<Response> {
    const selection = request.withMembers
      ? new StackHistory(request)
      : new Selection({ ...request, kinds: request.kind ? [request.kind] : [] });
    const sight = new EventSight(currentAccess(), this.log);
    const end = await this.log.lastSequence();
    const start = await this.startOf(request, end);
    yield responseOf({ items: [], ...start });
    const { subjects } = selection;
    const reading = { after: start.cursor, end: request.follow ? undefined : end, subjects, sight };
    for await (const portion of this.feed.read(reading, (entry) => selection.eventsIn(entry), signal))
      yield responseOf(portion);
  }

  private async startOf(
    { start }: ReadEventsRequest,
    end: number,
  ): Promise<{ cursor: number; gap?: Horizon }> {
    if (start.case === 'sinceTime') {
      const since = timestampDate(start.value);
      const cursor = await this.log.sequenceBefore(since);
      const horizon = await this.log.horizon();
      const gap = horizon && since.getTime() <= horizon.storedAt ? horizon : undefined;
      return { cursor: Math.max(cursor, horizon?.sequence ?? 0), gap };
    }
    const after = Number(start.value ?? 0);
    if (after > end) throw beyondTheEnd(after, end);
    const gap = await this.feed.gapAfter(after);
    return { cursor: gap?.sequence ?? after, gap };
  }
}

const responseOf = ({ items, cursor, gap }: Portion<LoggedEvent>): Response => ({
  events: items,
  cursor: BigInt(cursor),
  gap: gap && { throughSequence: BigInt(gap.sequence), throughTime: timestampFromMs(gap.storedAt) },
});

const beyondTheEnd = (after: number, end: number): TorporError =>
  new TorporError({
    code: 'OUT_OF_RANGE',
    reason: 'SEQUENCE_BEYOND_LOG',
    message: `The log ends at sequence ${end}, before ${after}. That sequence is of another log, or from before a restore.`,
  });
