import { Injectable } from '@nestjs/common';
import type { LogEntry } from './commit.js';
import { EventLog } from './event-log.js';
import { LogReader } from './log-reader.js';

/** Reads what many resources were at one point of the log, in memory that does not grow with their number. */
@Injectable()
export class LogState {
  constructor(
    private readonly log: EventLog,
    private readonly reader: LogReader,
  ) {}

  /** Yields the last message of each subject, endings included, and returns the sequence as of which that holds. */
  async *read(subjects: string, signal: AbortSignal): AsyncGenerator<LogEntry[], number> {
    const before = await this.log.lastSequence();
    if (!(await this.log.next(0, subjects))) return before;
    let point: { end: number; lately: Map<string, number> } | undefined;
    let position = 0;
    for await (const batch of this.reader.latest(subjects, signal)) {
      point ??= await this.pointAfter(before, subjects, signal);
      const { end, lately } = point;
      yield batch.filter(
        ({ subject, sequence }) => sequence <= end && sequence >= (lately.get(subject) ?? 0),
      );
      position = batch.at(-1)?.sequence ?? position;
      if (((await this.log.next(position, subjects))?.sequence ?? end + 1) > end) return end;
    }
    throw signal.reason;
  }

  /** As `read`, for a reader that waits for nothing. */
  async each(subjects: string, signal: AbortSignal, take: (entry: LogEntry) => unknown): Promise<number> {
    const batches = this.read(subjects, signal);
    try {
      for (;;) {
        const next = await batches.next();
        if (next.done) return next.value;
        for (const entry of next.value) take(entry);
      }
    } finally {
      await batches.return(0);
    }
  }

  /** NATS chose the last messages somewhere between two sequences, so a subject written between can come twice. */
  private async pointAfter(
    before: number,
    subjects: string,
    signal: AbortSignal,
  ): Promise<{ end: number; lately: Map<string, number> }> {
    const end = await this.log.lastSequence();
    const lately = new Map<string, number>();
    for await (const batch of this.reader.upTo(end, { after: before, subjects }, signal))
      for (const { subject, sequence } of batch) lately.set(subject, sequence);
    return { end, lately };
  }
}
