import { timestampDate, timestampFromMs } from '@bufbuild/protobuf/wkt';
import { Controller } from '@nestjs/common';
import { Ctx, Payload } from '@nestjs/microservices';
import { TorporError } from '#errors';
import { EventLog, type Horizon, type LogEntry, LogReader } from '#event-store';
import { Handles, type Reply } from '#messaging';
import { type LoggedEvent, LogService, type ReadEventsRequest } from '#protocol';
import { currentAccess } from '../access/current-call.js';
import type { ApiCall } from '../transport/api-call.js';
import { type EventFilter, filterOf } from './event-filter.js';
import { EventSight } from './event-sight.js';

const { readEvents } = LogService.method;

type Response = Reply<typeof readEvents>;

/** With one more message, a response stays below the 4 MiB that gRPC clients accept by default. */
const responseBytes = 512 * 1024;
const signOfLifeMs = 4000;

@Controller()
export class EventsController {
  constructor(
    private readonly log: EventLog,
    private readonly reader: LogReader,
  ) {}

  @Handles(readEvents)
  async *read(@Payload() request: ReadEventsRequest, @Ctx() { signal }: ApiCall): AsyncGenerator<Response> {
    const filter = filterOf(request);
    const sight = new EventSight(currentAccess(), this.log);
    const end = await this.log.lastSequence();
    let { cursor, gap } = await this.startOf(request, end);
    yield responseOf([], cursor, gap);
    let sentAt = performance.now();

    const range = { after: cursor, subjects: filter.subjects };
    for await (const batch of request.follow
      ? this.reader.batches(range, signal)
      : this.reader.upTo(end, range, signal)) {
      const isQuiet = performance.now() - sentAt > signOfLifeMs;
      if (batch.length === 0 && !isQuiet) continue;
      const last = batch.at(-1)?.sequence ?? (await this.pastOtherSubjects(cursor, filter));
      gap = last > cursor + batch.length ? await this.gapAfter(cursor) : undefined;
      cursor = Math.max(cursor, gap?.sequence ?? 0);
      if (gap) yield responseOf([], cursor, gap);
      const unread = await sight.visible(batch.filter(({ sequence }) => sequence > cursor));
      cursor = Math.max(cursor, last);
      let hasSent = false;
      for (const response of responsesFor(unread, filter)) {
        hasSent = true;
        yield response;
      }
      if (!hasSent && isQuiet) yield responseOf([], cursor);
      if (hasSent || isQuiet) sentAt = performance.now();
    }
    if (request.follow) return;
    gap = cursor < end ? await this.gapAfter(cursor) : undefined;
    yield responseOf([], Math.max(cursor, end), gap);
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
    const gap = await this.gapAfter(after);
    return { cursor: gap?.sequence ?? after, gap };
  }

  /** A caller's stream does not hold retention back, so a slow one may be overtaken. */
  private async gapAfter(cursor: number): Promise<Horizon | undefined> {
    const horizon = await this.log.horizon();
    return horizon && horizon.sequence > cursor ? horizon : undefined;
  }

  /** Moves the cursor of a stream that has nothing to say, so that it does not fall behind the horizon. */
  private async pastOtherSubjects(cursor: number, { subjects }: EventFilter): Promise<number> {
    const end = await this.log.lastSequence();
    return end > cursor && !(await this.log.next(cursor, subjects)) ? end : cursor;
  }
}

/** Gives all that precedes a message that cannot be read, before it fails on that. */
function* responsesFor(entries: LogEntry[], filter: EventFilter): Generator<Response> {
  let events: LoggedEvent[] = [];
  let [cursor, bytes] = [0, 0];
  try {
    for (const entry of entries) {
      events.push(...filter.eventsIn(entry));
      cursor = entry.sequence;
      if (events.length > 0) bytes += entry.data.length;
      if (bytes < responseBytes) continue;
      yield responseOf(events, cursor);
      [events, bytes] = [[], 0];
    }
  } catch (error) {
    if (events.length > 0) yield responseOf(events, cursor);
    throw error;
  }
  if (events.length > 0) yield responseOf(events, cursor);
}

const responseOf = (events: LoggedEvent[], cursor: number, gap?: Horizon): Response => ({
  events,
  cursor: BigInt(cursor),
  gap: gap && { throughSequence: BigInt(gap.sequence), throughTime: timestampFromMs(gap.storedAt) },
});

const beyondTheEnd = (after: number, end: number): TorporError =>
  new TorporError({
    code: 'OUT_OF_RANGE',
    reason: 'SEQUENCE_BEYOND_LOG',
    message: `The log ends at sequence ${end}, before ${after}. That sequence is of another log, or from before a restore.`,
  });
