import { create } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { actorKind, type Identity, storyOf } from '#domain';
import { commitJsonOf, decodeCommit, EventLog, type LogEntry, LogReader, subjectOf } from '#event-store';
import { Background } from '#messaging';
import { type HistoryEntry, HistoryEntrySchema } from '#protocol';

/** Bounds a page of an actor whose records are large. */
const pageBytes = 16 * 1024 * 1024;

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
    const last = await this.log.lastSequence();
    const range = { after: 0, subjects: subjectOf(actorKind, actor) };
    const page: LogEntry[] = [];
    let [bytes, preceding]: [number, LogEntry | undefined] = [0, undefined];
    // The log is read only forwards, so all but the last are passed over undecoded.
    for await (const batch of this.reader.upTo(
      Math.min(last, (before || Infinity) - 1),
      range,
      this.background.signal,
    )) {
      for (const entry of batch) {
        page.push(entry);
        bytes += entry.data.length;
        while (page.length > limit || bytes > pageBytes) {
          preceding = page.shift();
          bytes -= preceding?.data.length ?? 0;
        }
      }
    }
    return {
      entries: page.flatMap((entry) => entriesOf(actor, entry)),
      more: preceding !== undefined && commitJsonOf(preceding).uid === actor.uid,
    };
  }
}

/** An earlier actor of its name is another's story. */
function entriesOf(actor: Identity, entry: LogEntry): HistoryEntry[] {
  const { uid, events, time, principal } = decodeCommit(actorKind, entry);
  return (uid === actor.uid ? events : []).map((event) =>
    create(HistoryEntrySchema, { sequence: BigInt(entry.sequence), time, principal, ...storyOf(event) }),
  );
}
