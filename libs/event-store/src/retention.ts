import { Injectable } from '@nestjs/common';
import { commitJsonOf } from './commit.js';
import { EventLog, writtenAt } from './event-log.js';
import { LogReader } from './log-reader.js';
import { slowestReader } from './reader-positions.js';
import { removeEach } from './remove-each.js';

export type Trim = {
  removed: number;
  /** The reader that kept old messages from being trimmed. */
  heldBy?: string;
};

/**
 * Trims history down to the state of every resource at the horizon. It is safe to interrupt, and to run in
 * several replicas at once.
 *
 * A message carries its resource's whole state, so no reader misses one that a later message replaces. The
 * message that ends a resource is different: a reader that has seen the resource needs it. So endings go
 * last, when no new reader can meet their resources, and only those that every reader has passed by then.
 */
@Injectable()
export class Retention {
  constructor(
    private readonly log: EventLog,
    private readonly reader: LogReader,
  ) {}

  async trim(before: Date, signal: AbortSignal): Promise<Trim> {
    // The log's last message stays, since projections are current once they have read that far.
    const oldEnough = Math.min(await this.log.sequenceBefore(before), (await this.log.lastSequence()) - 1);
    const slowest = await slowestReader(this.log);
    const heldBy = slowest && slowest.sequence < oldEnough ? slowest.reader : undefined;
    const limit = Math.min(oldEnough, slowest?.sequence ?? oldEnough);
    const edge =
      limit > ((await this.log.horizon())?.sequence ?? 0) ? await this.log.next(limit - 1) : undefined;
    if (edge)
      await this.log.advanceHorizon({
        sequence: limit,
        storedAt: writtenAt(edge),
        movedAt: Date.now(),
      });
    else if (limit <= 0) return { removed: 0, heldBy };

    const { removed, endings } = await this.removeReplaced(limit, signal);
    const passed = (await slowestReader(this.log))?.sequence ?? limit;
    const needless = endings.filter((sequence) => sequence <= passed);
    await this.remove(needless, signal);
    return { removed: removed + needless.length, heldBy };
  }

  private async removeReplaced(
    limit: number,
    signal: AbortSignal,
  ): Promise<{ removed: number; endings: number[] }> {
    const latest = new Map<string, number>();
    const endings: number[] = [];
    let removed = 0;
    for await (const batch of this.reader.upTo(limit, { after: 0 }, signal)) {
      const replaced: number[] = [];
      for (const entry of batch) {
        const earlier = latest.get(entry.subject);
        if (earlier) replaced.push(earlier);
        if (commitJsonOf(entry).state !== undefined) latest.set(entry.subject, entry.sequence);
        else {
          latest.delete(entry.subject);
          endings.push(entry.sequence);
        }
      }
      await this.remove(replaced, signal);
      removed += replaced.length;
    }
    return { removed, endings };
  }

  private remove(sequences: number[], signal: AbortSignal): Promise<void> {
    return removeEach(sequences, (sequence) => this.log.remove(sequence), signal);
  }
}
