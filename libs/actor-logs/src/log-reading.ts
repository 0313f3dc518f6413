import { create } from '@bufbuild/protobuf';
import { timestampMs } from '@bufbuild/protobuf/wkt';
import { present } from '#domain';
import { TorporError } from '#errors';
import { type LogLine, LogLineSchema, type OutputPiece, type ReadActorLogsRequest } from '#protocol';
import type { LogOwner, OutputStore, StoredBatch } from './output-store.js';

export type LogPage = { lines: LogLine[]; cursor: string; trimmed: boolean };

/** After this many lines of the message with this sequence, or after all of it. */
type Position = { sequence: number; lines?: number };

const pageLines = 1000;

function linesOf({ time, container, stream, text, droppedBytes }: OutputPiece): LogLine[] {
  if (droppedBytes > 0n) return [create(LogLineSchema, { time, droppedBytes })];
  const parts = text.split('\n');
  const rest = parts.pop();
  const lines = parts.map((part) => create(LogLineSchema, { time, container, stream, text: part }));
  if (rest) lines.push(create(LogLineSchema, { time, container, stream, text: rest, partial: true }));
  return lines;
}

const timeOf = ({ time }: LogLine | OutputPiece): number => (time ? timestampMs(time) : 0);

/** One reader's way through one log. */
export class LogReading {
  private position: Position = { sequence: 0 };
  private readonly sinceMs: number;
  readonly untilMs: number;

  constructor(
    private readonly store: OutputStore,
    private readonly owner: LogOwner,
    private readonly request: ReadActorLogsRequest,
    private readonly signal: AbortSignal,
  ) {
    this.sinceMs = request.sinceTime ? timestampMs(request.sinceTime) : 0;
    this.untilMs = request.untilTime ? timestampMs(request.untilTime) : Number.POSITIVE_INFINITY;
  }

  get cursor(): string {
    return [this.owner.uid, this.position.sequence, this.position.lines ?? []].flat().join('.');
  }

  /** Finds where to begin. */
  async seek(): Promise<void> {
    const { cursor, tail, sinceTime } = this.request;
    if (cursor) this.position = this.parse(cursor);
    else if (tail !== undefined || sinceTime) await this.seekBack(tail ?? Number.POSITIVE_INFINITY);
  }

  /** Goes on to where the log ended at the time of this call. */
  async *pages(): AsyncGenerator<LogPage> {
    const end = (await this.store.last(this.owner))?.sequence ?? 0;
    while (this.after < end) {
      this.signal.throwIfAborted();
      const batch = await this.store.next(this.owner, this.after);
      if (!batch) return;
      yield* this.pagesOf(batch);
    }
  }

  /** The last sequence of which nothing is left to read. */
  private get after(): number {
    const { sequence, lines } = this.position;
    return lines === undefined ? sequence : sequence - 1;
  }

  private *pagesOf(batch: StoredBatch): Generator<LogPage> {
    const { sequence } = batch;
    const all = batch.pieces.flatMap(linesOf);
    const isBegun = sequence === this.position.sequence;
    let trimmed = !isBegun && Number(batch.previous) > this.after;
    for (let from = isBegun ? present(this.position.lines) : 0; ; from += pageLines) {
      const to = from + pageLines;
      this.position = to < all.length ? { sequence, lines: to } : { sequence };
      const lines = all.slice(from, to).filter((line) => this.matches(line));
      if (lines.length > 0 || trimmed) yield { lines, cursor: this.cursor, trimmed };
      trimmed = false;
      if (to >= all.length) return;
    }
  }

  /** Stays at the start if the log has no more than is wanted. */
  private async seekBack(count: number): Promise<void> {
    let wanted = count;
    for (let batch = await this.store.last(this.owner); batch; batch = await this.before(batch)) {
      this.signal.throwIfAborted();
      const { sequence, pieces } = batch;
      if (wanted === 0 || pieces.every((piece) => timeOf(piece) < this.sinceMs)) {
        this.position = { sequence };
        return;
      }
      const lines = pieces.flatMap(linesOf);
      const first = lines.findLastIndex((line) => this.matches(line) && !line.droppedBytes && --wanted === 0);
      if (first >= 0 || lines.some((line) => timeOf(line) < this.sinceMs)) {
        this.position = { sequence, lines: Math.max(first, 0) };
        return;
      }
    }
  }

  private async before({ previous }: StoredBatch): Promise<StoredBatch | undefined> {
    const batch = previous > 0n ? await this.store.next(this.owner, Number(previous) - 1) : undefined;
    return batch?.sequence === Number(previous) ? batch : undefined;
  }

  /** The mark of a loss is of no one container or stream. */
  private matches(line: LogLine): boolean {
    const { container, stream } = this.request;
    const isChosen = (!container || line.container === container) && (!stream || line.stream === stream);
    return (
      (isChosen || line.droppedBytes > 0n) && timeOf(line) >= this.sinceMs && timeOf(line) < this.untilMs
    );
  }

  private parse(cursor: string): Position {
    const [, uid, sequence, lines] = /^([\w-]+)\.(\d{1,15})(?:\.(\d{1,9}))?$/.exec(cursor) ?? [];
    if (uid === this.owner.uid && !(lines && Number(sequence) === 0))
      return { sequence: Number(sequence), lines: lines === undefined ? undefined : Number(lines) };
    throw new TorporError({
      code: 'INVALID_ARGUMENT',
      reason: 'INVALID_CURSOR',
      message:
        'cursor: is not one of this log, but perhaps of an earlier one of the same name. Leave it out.',
    });
  }
}
