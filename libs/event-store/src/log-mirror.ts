import type { Message } from '@bufbuild/protobuf';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { SingleFlight, unlessAborted } from '#concurrency';
import type { Kind, Ref, ResourceRecord } from '#domain';
import { Background } from '#messaging';
import { decodeCommit, type LogEntry } from './commit.js';
import { EventLog } from './event-log.js';
import { LogReader } from './log-reader.js';
import { mirrorLagMs } from './resources.js';
import { subjectOf } from './subjects.js';

/** Finds resources for one decision. None is from an earlier time than one that it gave before. */
export type View = {
  find<State extends ResourceRecord, Event extends Message>(
    kind: Kind<State, Event>,
    ref: Ref,
  ): Promise<State | undefined>;
};

/** The last message of a subject, and its state once somebody has asked for that. */
type Copy = { entry: LogEntry; decoded?: { state: ResourceRecord | undefined } };

/** One unbroken reading of the log. It had every write from before `currentAt`, on the monotonic clock. */
type Feed = { position: number; currentAt: number };

/** A read that is under way, and the last message that the feed has brought for its subject meanwhile. */
type Read = { subject: string; overtakenBy?: LogEntry };

const mostCopies = 10_000;
const mostBytes = 16 * 2 ** 20;
/** Following costs a little for every write to the log, which a process that asks nothing is spared. */
const unusedLimitMs = 10 * 60_000;

/** Copies of the resources that were asked for lately, kept up to date by following the log. */
@Injectable()
export class LogMirror implements OnModuleInit {
  private readonly copies = new LRUCache<string, Copy>({
    max: mostCopies,
    maxSize: mostBytes,
    sizeCalculation: ({ entry }) => entry.data.length + 1,
  });
  private readonly reads = new Set<Read>();
  private readonly checks = new SingleFlight<void>();
  private feed: Feed | undefined;
  private usedAt = 0;
  private onUse = (): void => {};

  constructor(
    private readonly log: EventLog,
    private readonly reader: LogReader,
    private readonly background: Background,
  ) {}

  onModuleInit(): void {
    this.background.keep('Following the log', async (signal) => {
      const use = new Promise<void>((resolve) => {
        this.onUse = resolve;
      });
      await unlessAborted(use, signal);
      await this.follow(signal);
    });
  }

  /** It lacks no write older than `lagMs`. Whatever the mirror cannot vouch for is read from the log. */
  recent(lagMs = mirrorLagMs): View {
    this.usedAt = performance.now();
    this.onUse();
    const since = this.usedAt - lagMs;
    let newest = 0;
    return {
      find: async <State extends ResourceRecord, Event extends Message>(
        kind: Kind<State, Event>,
        ref: Ref,
      ) => {
        const subject = subjectOf(kind, ref);
        // At half time, so that a steady caller never waits for it.
        if (this.feed && this.feed.currentAt < since + lagMs / 2) {
          const checked = this.check(this.feed);
          if (this.feed.currentAt < since && this.copies.has(subject)) await checked;
          else checked.catch(() => {});
        }
        const vouches = this.feed && this.feed.currentAt >= since && this.feed.position >= newest;
        const copy = (vouches && this.copies.get(subject)) || (await this.read(subject));
        newest = Math.max(newest, copy?.entry.sequence ?? 0);
        return stateOf(kind, copy);
      },
    };
  }

  /** It lacks no write, and brings the mirror up to date with what it reads. */
  current(): View {
    return { find: async (kind, ref) => stateOf(kind, await this.read(subjectOf(kind, ref))) };
  }

  private check(feed: Feed): Promise<void> {
    return this.checks.run('', async () => {
      const [askedAt, reached] = [performance.now(), feed.position];
      const end = await this.log.lastSequence();
      // The log was put back to an earlier time.
      if (end < reached && feed === this.feed) this.feed = undefined;
      else if (feed.position >= end) feed.currentAt = Math.max(feed.currentAt, askedAt);
    });
  }

  private async read(subject: string): Promise<Copy | undefined> {
    const { feed } = this;
    const read: Read = { subject };
    this.reads.add(read);
    try {
      const entry = await this.log.last(subject);
      if (!entry) return void this.copies.delete(subject);
      // Only a feed that ran before the read began is sure to bring what follows it.
      if (!feed || feed !== this.feed) return { entry };
      const copy = this.keep(entry);
      return read.overtakenBy ? this.keep(read.overtakenBy) : copy;
    } finally {
      this.reads.delete(read);
    }
  }

  private keep({ subject, sequence, data }: LogEntry): Copy {
    const known = this.copies.peek(subject);
    if (known && known.entry.sequence >= sequence) return known;
    // The message's bytes are part of a far larger buffer.
    const copy = { entry: { subject, sequence, data: new Uint8Array(data) } };
    this.copies.set(subject, copy);
    return copy;
  }

  private async follow(signal: AbortSignal): Promise<void> {
    const currentAt = performance.now();
    const feed = { position: await unlessAborted(this.log.lastSequence(), signal), currentAt };
    this.feed = feed;
    try {
      for await (const batch of this.reader.batches({ after: feed.position }, signal)) {
        for (const entry of batch) {
          // Retention and erasure wait for no mirror, and what they took may have ended a resource.
          if (entry.sequence !== feed.position + 1) return;
          feed.position++;
          if (this.copies.has(entry.subject)) this.keep(entry);
          for (const read of this.reads) if (read.subject === entry.subject) read.overtakenBy = entry;
        }
        if (feed !== this.feed || performance.now() - this.usedAt > unusedLimitMs) return;
      }
    } finally {
      this.feed = undefined;
      this.copies.clear();
    }
  }
}

function stateOf<State extends ResourceRecord, Event extends Message>(
  kind: Kind<State, Event>,
  copy: Copy | undefined,
): State | undefined {
  if (copy) copy.decoded ??= { state: decodeCommit(kind, copy.entry).state };
  return copy?.decoded?.state as State | undefined;
}
