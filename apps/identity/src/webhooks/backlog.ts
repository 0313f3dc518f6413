import type { EventLog, Horizon, LogEntry } from '#event-store';
import type { Selection } from '#public-events';
import type { LaneMark, Position } from '#webhook-deliveries';

export type Lane = LaneMark & { subject: string; dueAt: number; isBusy: boolean };

/** So many resources can fail before they hold up the webhook's others. */
const laneLimit = 64;
const readsPerFill = 64;

function hasEventsFor(selection: Selection, entry: LogEntry): boolean {
  try {
    return selection.eventsIn(entry).length > 0;
  } catch {
    // Its delivery reports that, and holds up no other resource.
    return true;
  }
}

/**
 * What one webhook has yet to be sent. The log is its queue: it keeps a cursor, and a lane for each resource that
 * has messages before the cursor still to be sent, so its size does not depend on how far behind it is.
 */
export class Backlog {
  readonly lanes = new Map<string, Lane>();
  private cursor = 0;

  constructor(
    private readonly log: EventLog,
    public selection: Selection,
    /** No later message is known to be for this webhook. */
    private target: number,
    private readonly reportGap: (horizon: Horizon) => Promise<void>,
  ) {}

  get position(): Position {
    const lanes = [...this.lanes.values()].map(({ after, last, index, attempts }) => ({
      after,
      last,
      index,
      attempts,
    }));
    return { cursor: this.cursor, lanes };
  }

  /** Every message up to this one is done with. */
  get floor(): number {
    return Math.min(this.cursor, ...[...this.lanes.values()].map(({ after }) => after));
  }

  get canFill(): boolean {
    return this.cursor < this.target && this.lanes.size < laneLimit;
  }

  async restore({ cursor, lanes }: Position): Promise<void> {
    this.lanes.clear();
    for (const mark of lanes) {
      const entry = await this.log.next(mark.last - 1);
      if (entry?.sequence === mark.last)
        this.lanes.set(entry.subject, { ...mark, subject: entry.subject, dueAt: 0, isBusy: false });
      else await this.pastGap(mark.after);
    }
    this.cursor = cursor;
  }

  /** Starts again after a sequence. Its filter may have been narrower when it was told of the messages up to `end`. */
  rewind(cursor: number, end: number): void {
    this.lanes.clear();
    [this.cursor, this.target] = [cursor, Math.max(this.target, end)];
  }

  /** Is told of each new message of the atespace, in order. Says whether it is for this webhook. */
  notice(entry: LogEntry): boolean {
    if (!hasEventsFor(this.selection, entry)) return false;
    this.passTo(entry.sequence - 1);
    this.target = entry.sequence;
    return true;
  }

  /** For a sequence up to which it has been told of every message. Says whether the cursor moved. */
  passTo(sequence: number): boolean {
    const moves = this.cursor >= this.target && this.cursor < sequence;
    if (moves) this.cursor = sequence;
    return moves;
  }

  /** Moves the cursor on, and puts what it passes into lanes. */
  async fill(): Promise<void> {
    const start = this.cursor;
    for (let reads = 0; reads < readsPerFill && this.canFill; reads++) {
      const { target } = this;
      const entry = await this.log.next(this.cursor, this.selection.subjects);
      this.cursor = Math.min(entry?.sequence ?? target, target);
      if (entry?.sequence === this.cursor && hasEventsFor(this.selection, entry)) this.enqueue(entry);
    }
    const pastGap = await this.pastGap(start);
    this.cursor = Math.max(this.cursor, pastGap);
  }

  /** The first message of a lane. If it gives none, the lane has moved on or ended. */
  async headOf(lane: Lane): Promise<LogEntry | undefined> {
    const { after, last } = lane;
    const entry = await this.log.next(after, lane.subject);
    const pastGap = entry?.sequence === after + 1 ? after : await this.pastGap(after);
    if (pastGap > after) this.advance(lane, pastGap);
    else if (!entry || entry.sequence > last) this.advance(lane, last);
    else {
      lane.after = entry.sequence - 1;
      return entry;
    }
    return undefined;
  }

  /** The lane is done with its messages up to this one. */
  advance(lane: Lane, sequence: number): void {
    Object.assign(lane, { after: sequence, index: 0, attempts: 0 });
    if (sequence >= lane.last) this.lanes.delete(lane.subject);
  }

  private enqueue({ subject, sequence }: LogEntry): void {
    const lane = this.lanes.get(subject);
    if (lane) lane.last = sequence;
    else {
      const mark = { after: sequence - 1, last: sequence, index: 0, attempts: 0 };
      this.lanes.set(subject, { ...mark, subject, dueAt: performance.now(), isBusy: false });
    }
  }

  /** A webhook does not hold retention back, so one that is far behind may be overtaken. */
  private async pastGap(sequence: number): Promise<number> {
    const horizon = await this.log.horizon();
    if (!horizon || horizon.sequence <= sequence) return sequence;
    await this.reportGap(horizon);
    return horizon.sequence;
  }
}
