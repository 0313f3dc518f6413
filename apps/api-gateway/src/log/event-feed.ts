import { Injectable } from '@nestjs/common';
import { EventLog, type Horizon, type LogEntry, LogReader } from '#event-store';
import type { EventSight } from './event-sight.js';

/** What fits one response. With a gap it has no items, and the cursor is past the gap. */
export type Portion<Item> = { items: Item[]; cursor: number; gap?: Horizon };

/** Without `end`, it goes on with new messages. */
export type Reading = { after: number; end?: number; subjects: string; sight: EventSight };

const signOfLifeMs = 4000;
/** With one more message, a response stays below the 4 MiB that gRPC clients accept by default. */
const responseBytes = 512 * 1024;

/** Reads the log for one caller, no faster than they take it. It does not hold retention back. */
@Injectable()
export class EventFeed {
  constructor(
    private readonly log: EventLog,
    private readonly reader: LogReader,
  ) {}

  /** Yields what `select` makes of the messages that the caller may see, and at least a cursor every 5 s. */
  async *read<Item>(
    reading: Reading,
    select: (entry: LogEntry) => Item[],
    signal: AbortSignal,
  ): AsyncGenerator<Portion<Item>> {
    const { after, end, subjects, sight } = reading;
    let [cursor, sentAt] = [after, performance.now()];
    for await (const batch of end === undefined
      ? this.reader.batches({ after, subjects }, signal)
      : this.reader.upTo(end, { after, subjects }, signal)) {
      const isQuiet = performance.now() - sentAt > signOfLifeMs;
      if (batch.length === 0 && !isQuiet) continue;
      const last = batch.at(-1)?.sequence ?? (await this.pastOtherSubjects(cursor, subjects));
      const gap = last > cursor + batch.length ? await this.gapAfter(cursor) : undefined;
      cursor = Math.max(cursor, gap?.sequence ?? 0);
      if (gap) yield { items: [], cursor, gap };
      const unread = await sight.visible(batch.filter(({ sequence }) => sequence > cursor));
      cursor = Math.max(cursor, last);
      let hasSent = false;
      for (const portion of portionsOf(unread, select)) {
        hasSent = true;
        yield portion;
      }
      if (!hasSent && isQuiet) yield { items: [], cursor };
      if (hasSent || isQuiet) sentAt = performance.now();
    }
    if (end === undefined) return;
    const gap = cursor < end ? await this.gapAfter(cursor) : undefined;
    yield { items: [], cursor: Math.max(cursor, end), gap };
  }

  async gapAfter(cursor: number): Promise<Horizon | undefined> {
    const horizon = await this.log.horizon();
    return horizon && horizon.sequence > cursor ? horizon : undefined;
  }

  /** Moves the cursor of a stream that has nothing to say, so that it does not fall behind the horizon. */
  private async pastOtherSubjects(cursor: number, subjects: string): Promise<number> {
    const end = await this.log.lastSequence();
    return end > cursor && !(await this.log.next(cursor, subjects)) ? end : cursor;
  }
}

/** Gives all that precedes a message that cannot be read, before it fails on that. */
export function* portionsOf<Item>(
  entries: LogEntry[],
  select: (entry: LogEntry) => Item[],
): Generator<Portion<Item>> {
  let items: Item[] = [];
  let [cursor, bytes] = [0, 0];
  try {
    for (const entry of entries) {
      items.push(...select(entry));
      cursor = entry.sequence;
      if (items.length > 0) bytes += entry.data.length;
      if (bytes < responseBytes) continue;
      yield { items, cursor };
      [items, bytes] = [[], 0];
    }
  } catch (error) {
    if (items.length > 0) yield { items, cursor };
    throw error;
  }
  if (items.length > 0) yield { items, cursor };
}
