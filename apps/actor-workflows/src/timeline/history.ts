import { create } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { type ActorEvent, actorKind, type Identity, present, storyOf } from '#domain';
import {
  type Commit,
  commitJsonOf,
  decodeCommit,
  EventLog,
  type LogEntry,
  LogReader,
  subjectOf,
} from '#event-store';
import { Background } from '#messaging';
import { type ActorRecord, type HistoryEntry, HistoryEntrySchema } from '#protocol';

/** Bounds a page of an actor whose records are large. */
const pageBytes = 16 * 1024 * 1024;
const firstStretch = 16;

/** `preceding` is the last message that there was no room for. */
type Page = { entries: LogEntry[]; bytes: number; preceding: LogEntry | undefined };

type ActorCommit = Commit<ActorRecord, ActorEvent>;

/** Tells an actor's latest events from the log, as far back as that is kept. */
@Injectable()
export class History {
  constructor(
    private readonly log: EventLog,
    private readonly reader: LogReader,
    private readonly background: Background,
  ) {}

  async of(
    actor: Identity,
    { limit, before }: { limit: number; before: number },
  ): Promise<{ entries: HistoryEntry[]; more: boolean }> {
    const { entries, preceding } = await this.pageOf(actor, limit, before);
    return {
      entries: commitsOf(actor, entries).flatMap(entriesOf),
      more: preceding !== undefined && commitJsonOf(preceding).uid === actor.uid,
    };
  }

  async latestCommits(actor: Identity, limit: number): Promise<ActorCommit[]> {
    return commitsOf(actor, (await this.pageOf(actor, limit, 0)).entries);
  }

  /** The log is read only forwards, so this takes ever longer stretches of it, from the last one back. */
  private async pageOf(actor: Identity, limit: number, before: number): Promise<Page> {
    const subject = subjectOf(actorKind, actor);
    const page: Page = { entries: [], bytes: 0, preceding: undefined };
    let end = Math.min((await this.log.last(subject))?.sequence ?? 0, (before || Infinity) - 1);
    for (let length = firstStretch; end > 0 && !page.preceding; length *= 4) {
      const after = Math.max(0, end - length);
      await this.prepend(
        page,
        limit,
        this.reader.upTo(end, { after, subjects: subject }, this.background.signal),
      );
      end = after;
    }
    return page;
  }

  /** Adds as many of a stretch's last messages as the page has room for. */
  private async prepend(page: Page, limit: number, stretch: AsyncIterable<LogEntry[]>): Promise<void> {
    const earlier: LogEntry[] = [];
    for await (const batch of stretch) {
      for (const entry of batch) {
        earlier.push(entry);
        page.bytes += entry.data.length;
        while (earlier.length + page.entries.length > limit || page.bytes > pageBytes) {
          page.preceding = present(earlier.shift());
          page.bytes -= page.preceding.data.length;
        }
      }
    }
    page.entries.unshift(...earlier);
  }
}

/** An earlier actor of its name is another's story. */
const commitsOf = (actor: Identity, entries: LogEntry[]): ActorCommit[] =>
  entries.map((entry) => decodeCommit(actorKind, entry)).filter(({ uid }) => uid === actor.uid);

const entriesOf = ({ sequence, events, time, principal }: ActorCommit): HistoryEntry[] =>
  events.map((event) =>
    create(HistoryEntrySchema, { sequence: BigInt(sequence), time, principal, ...storyOf(event) }),
  );
