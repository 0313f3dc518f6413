import { randomUUID } from 'node:crypto';
import { messageOf } from '#errors';
import { loggerFor } from '#telemetry';
import type { LogNotes } from './log-notes.js';

export type Position = { reader: string; sequence: number };

type Mark = { sequence: number; expiresAt?: number };

const log = loggerFor('event-store');
const prefix = 'bookmark';
const writeIntervalMs = 5000;
const passingLifeMs = 60 * 60_000;

/** How far a reader that is no durable consumer has come. Retention leaves alone all that follows. */
export class Bookmark {
  private written?: { sequence: number; at: number };
  private writing?: Promise<void>;

  private constructor(
    private readonly notes: LogNotes,
    private readonly name: string,
    private readonly lifeMs?: number,
  ) {}

  /** Of a projection. It stays while its reader is down. */
  static lasting(notes: LogNotes, name: string): Bookmark {
    return new Bookmark(notes, name);
  }

  /** Of one pass over the log. It is removed at the end, or expires if its reader dies. */
  static passing(notes: LogNotes, purpose: string): Bookmark {
    return new Bookmark(notes, `${purpose}-${randomUUID()}`, passingLifeMs);
  }

  static async all(notes: LogNotes): Promise<Position[]> {
    const positions: Position[] = [];
    for (const reader of await notes.keysUnder(prefix)) {
      const mark = (await notes.read<Mark>(`${prefix}.${reader}`))?.value;
      if (mark?.expiresAt && mark.expiresAt < Date.now()) await notes.remove(`${prefix}.${reader}`);
      else if (mark) positions.push({ reader, sequence: mark.sequence });
    }
    return positions;
  }

  async read(): Promise<number | undefined> {
    return (await this.notes.read<Mark>(this.key))?.value.sequence;
  }

  async set(sequence: number): Promise<void> {
    const mark: Mark = { sequence, expiresAt: this.lifeMs && Date.now() + this.lifeMs };
    await this.notes.write(this.key, mark);
    this.written = { sequence, at: performance.now() };
  }

  /** Writes now and then, and keeps nobody waiting: a bookmark that lags only keeps more history. */
  advance(sequence: number): void {
    if (this.writing || !this.written || sequence === this.written.sequence) return;
    if (performance.now() - this.written.at < writeIntervalMs) return;
    this.writing = this.set(sequence)
      .catch((err: unknown) => log.debug({ err }, `Cannot move the bookmark ${this.name}: ${messageOf(err)}`))
      .finally(() => {
        this.writing = undefined;
      });
  }

  async remove(): Promise<void> {
    await this.writing;
    await this.notes.remove(this.key);
  }

  private get key(): string {
    return `${prefix}.${this.name}`;
  }
}
