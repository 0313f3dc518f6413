import { Injectable } from '@nestjs/common';
import { pause } from '#concurrency';
import { atespaceKind, atespaceOwnedKinds, goldenAtespace, type Identity, templateKind } from '#domain';
import { commitJsonOf, type LogEntry } from './commit.js';
import { EventLog } from './event-log.js';
import { FailedMessages, type FailureKey } from './failed-messages.js';
import { LogReader } from './log-reader.js';
import { slowestReader } from './reader-positions.js';
import { removeEach } from './remove-each.js';
import { parseSubject, subjectOf, subjectsMatching } from './subjects.js';

/** Some messages of the log, up to a sequence. */
type Part = { subjects: string; end: number; includes(entry: LogEntry): boolean };

/** By subject, the last message that ended a resource. */
type Endings = Map<string, number>;

const readerPollMs = 250;

/**
 * Removes from the log the history of a purged atespace's resources, and of their golden builds. It is safe to
 * interrupt and to repeat. As in retention, no reader loses a message that it has yet to handle, and endings go last.
 */
@Injectable()
export class Erasure {
  constructor(
    private readonly log: EventLog,
    private readonly reader: LogReader,
    private readonly failed: FailedMessages,
  ) {}

  async count(
    atespace: Identity,
    signal: AbortSignal,
  ): Promise<{ messages: number; failedMessages: number }> {
    const own = await this.partOf(atespace, await this.log.lastSequence(), signal);
    const parts = [own, await this.goldenPartOf(own, own.end, signal)];
    let messages = 0;
    for (const part of parts) for await (const batch of this.read(part, signal)) messages += batch.length;
    return { messages, failedMessages: (await this.failuresIn(parts)).length };
  }

  /** Gives the reader that kept it from its work for the time that it may wait, if one did. */
  async erase(atespace: Identity, waitMs: number, signal: AbortSignal): Promise<string | undefined> {
    const giveUpAt = performance.now() + waitMs;
    const laggard = (endings: Endings): Promise<string | undefined> =>
      this.readerBehind(endings, giveUpAt, signal);
    // The log's last message stays, since projections are current once they have read that far.
    const own = await this.partOf(atespace, (await this.log.lastSequence()) - 1, signal);
    const ownEndings = await this.endingsIn(own, signal);
    // Once the readers have passed a template's end, its golden actor and tag have ended too.
    const first = await laggard(ownEndings);
    const golden = await this.goldenPartOf(own, (await this.log.lastSequence()) - 1, signal);
    const goldenEndings = await this.endingsIn(golden, signal);
    const behind = first ?? (await laggard(goldenEndings));
    for (const key of await this.failuresIn([own, golden])) await this.failed.remove(key);
    if (behind) return behind;

    // The golden part first, since it is found by the templates' messages.
    for (const [part, endings] of [
      [golden, goldenEndings],
      [own, ownEndings],
    ] as const) {
      for await (const batch of this.read(part, signal)) {
        const earlier = batch.filter(({ subject, sequence }) => sequence < (endings.get(subject) ?? 0));
        await this.remove(
          earlier.map(({ sequence }) => sequence),
          signal,
        );
      }
      // A reader that began meanwhile may have met a resource, and needs its ending.
      const newcomer = await laggard(endings);
      if (newcomer) return newcomer;
      await this.remove([...endings.values()], signal);
    }
    return undefined;
  }

  /** It ends where another atespace has taken the name. */
  private async partOf(atespace: Identity, last: number, signal: AbortSignal): Promise<Part> {
    const subjects = subjectsMatching({ kind: '', atespace: atespace.name, name: '' });
    const incarnations = { subjects: subjectOf(atespaceKind, atespace), end: last, includes: () => true };
    let successor: number | undefined;
    for await (const batch of this.read(incarnations, signal))
      for (const entry of batch)
        successor = commitJsonOf(entry).uid === atespace.uid ? undefined : (successor ?? entry.sequence);
    return { subjects, end: successor ?? last, includes: () => true };
  }

  private async goldenPartOf(own: Part, end: number, signal: AbortSignal): Promise<Part> {
    const templates = new Set<string>();
    const subjects = own.subjects.replace('*', templateKind.name);
    for await (const batch of this.read({ ...own, subjects }, signal))
      for (const entry of batch) templates.add(commitJsonOf(entry).uid);
    return {
      subjects: subjectsMatching({ kind: '', atespace: goldenAtespace, name: '' }),
      end: templates.size > 0 ? end : 0,
      includes: ({ subject }) => templates.has(parseSubject(subject).ref.name),
    };
  }

  private async endingsIn(part: Part, signal: AbortSignal): Promise<Endings> {
    const endings: Endings = new Map();
    for await (const batch of this.read(part, signal))
      for (const entry of batch)
        if (commitJsonOf(entry).state === undefined) endings.set(entry.subject, entry.sequence);
    return endings;
  }

  private async failuresIn(parts: Part[]): Promise<FailureKey[]> {
    const found: FailureKey[] = [];
    for (const key of await this.failed.keys()) {
      const entry = (await this.failed.find(key))?.entry;
      const isIn = ({ subjects, end, includes }: Part): boolean =>
        entry !== undefined &&
        entry.sequence <= end &&
        parseSubject(entry.subject).ref.atespace === parseSubject(subjects).ref.atespace &&
        includes(entry);
      if (parts.some(isIn)) found.push(key);
    }
    return found;
  }

  private async readerBehind(
    endings: Endings,
    giveUpAt: number,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    let needed = 0;
    for (const sequence of endings.values()) needed = Math.max(needed, sequence);
    for (;;) {
      const slowest = await slowestReader(this.log, mayReadOwnedKinds);
      if (!slowest || slowest.sequence >= needed) return undefined;
      if (performance.now() > giveUpAt) return slowest.reader;
      await pause(readerPollMs, signal);
    }
  }

  private async *read({ subjects, end, includes }: Part, signal: AbortSignal): AsyncGenerator<LogEntry[]> {
    for await (const batch of this.reader.upTo(end, { after: 0, subjects }, signal))
      yield batch.filter(includes);
  }

  private remove(sequences: number[], signal: AbortSignal): Promise<void> {
    return removeEach(sequences, (sequence) => this.log.erase(sequence), signal);
  }
}

/** The consumer that runs the purge is one of those that do not, and so does not wait for itself. */
function mayReadOwnedKinds(subjects: string): boolean {
  const { kind } = parseSubject(subjects);
  return !/^[a-z-]+$/.test(kind) || atespaceOwnedKinds.some(({ name }) => name === kind);
}
