import { Injectable, type OnModuleInit } from '@nestjs/common';
import { unlessAborted } from '#concurrency';
import { actorKind, type Ref } from '#domain';
import { EventLog, LogReader, subjectOf, subjectsOfKind } from '#event-store';
import { Background } from '#messaging';

/** Says when something may have happened to an actor. It follows the log only while somebody listens. */
@Injectable()
export class ActorChanges implements OnModuleInit {
  private readonly listeners = new Map<string, Set<() => void>>();
  private onListener = (): void => {};

  constructor(
    private readonly log: EventLog,
    private readonly reader: LogReader,
    private readonly background: Background,
  ) {}

  onModuleInit(): void {
    this.background.keep('Following the actors of kept WebSockets', async (signal) => {
      for (;;) {
        const needed = new Promise<void>((resolve) => {
          this.onListener = resolve;
        });
        if (this.listeners.size === 0) await unlessAborted(needed, signal);
        await this.follow(signal);
        signal.throwIfAborted();
      }
    });
  }

  /** No change after this call is missed. Gives the way to stop. */
  listen(actor: Ref, listener: () => void): () => void {
    const subject = subjectOf(actorKind, actor);
    const listeners = this.listeners.get(subject) ?? new Set();
    this.listeners.set(subject, listeners.add(listener));
    this.onListener();
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.listeners.delete(subject);
    };
  }

  private async follow(signal: AbortSignal): Promise<void> {
    const after = await unlessAborted(this.log.lastSequence(), signal);
    // For whatever happened while nothing was followed.
    for (const subject of this.listeners.keys()) this.tell(subject);
    for await (const batch of this.reader.batches({ after, subjects: subjectsOfKind(actorKind) }, signal)) {
      for (const { subject } of batch) this.tell(subject);
      if (batch.length === 0 && this.listeners.size === 0) return;
    }
  }

  private tell(subject: string): void {
    for (const listener of this.listeners.get(subject) ?? []) listener();
  }
}
