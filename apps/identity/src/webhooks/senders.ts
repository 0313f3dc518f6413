import { isSending } from '#domain';
import type { Commit, LogEntry } from '#event-store';
import type { WebhookRecord } from '#protocol';
import { Sender, type SenderParts } from './sender.js';

type Running = { sender: Sender; stop: AbortController };

/** A sender for each enabled webhook. */
export class Senders {
  /** By atespace, then by uid. */
  private readonly running = new Map<string, Map<string, Running>>();
  /** By uid, also of those that are stopping. */
  private readonly endings = new Map<string, Promise<void>>();

  constructor(private readonly parts: SenderParts) {}

  get isEmpty(): boolean {
    return this.running.size === 0;
  }

  /** Starts, changes or stops one, which is then told of the messages after `end`. */
  apply({ ref, uid, state }: Pick<Commit<WebhookRecord>, 'ref' | 'uid' | 'state'>, end: number): void {
    const own = this.running.get(ref.atespace) ?? new Map<string, Running>();
    const current = own.get(uid);
    if (!isSending(state)) {
      current?.stop.abort();
      own.delete(uid);
      // Its last save may come after the deletion's own clearing up.
      if (!state && this.endings.has(uid)) this.afterTheLast(uid, () => this.parts.notes.forget(uid));
    } else if (current) current.sender.change(state);
    else {
      const stop = new AbortController();
      const sender = new Sender(state, end, this.parts, stop.signal);
      own.set(uid, { sender, stop });
      this.afterTheLast(uid, () => sender.run());
    }
    if (own.size > 0) this.running.set(ref.atespace, own);
    else this.running.delete(ref.atespace);
  }

  notice(atespace: string, entry: LogEntry): void {
    for (const { sender } of this.running.get(atespace)?.values() ?? []) sender.notice(entry);
  }

  async stop(): Promise<void> {
    for (const own of this.running.values()) for (const { stop } of own.values()) stop.abort();
    this.running.clear();
    await Promise.all(this.endings.values());
  }

  private afterTheLast(uid: string, work: () => Promise<void>): void {
    const ending = Promise.resolve(this.endings.get(uid))
      .then(work)
      // Only a note of no use is left behind.
      .catch(() => {})
      .finally(() => this.endings.get(uid) === ending && this.endings.delete(uid));
    this.endings.set(uid, ending);
  }
}
