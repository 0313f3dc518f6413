import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import pLimit from 'p-limit';
import { unlessAborted } from '#concurrency';
import { isSending, webhookKind } from '#domain';
import { Dialer } from '#egress';
import {
  decodeCommit,
  EventLog,
  type LogEntry,
  LogReader,
  LogState,
  parseSubject,
  Reactions,
  Resources,
  subjectsOfKind,
} from '#event-store';
import { Turns } from '#fairness';
import { Background } from '#messaging';
import { DeliveryNotes } from '#webhook-deliveries';
import { Clearances } from './clearances.js';
import { withSenderLease } from './sender-lease.js';
import { Senders } from './senders.js';

const attemptsAtOnce = 512;
const readsAtOnce = 32;
const webhookSubjects = subjectsOfKind(webhookKind);

/** While some webhook is enabled, one replica follows the log and tells each webhook's sender of its messages. */
@Injectable()
export class Dispatcher implements OnApplicationBootstrap {
  constructor(
    private readonly log: EventLog,
    private readonly reader: LogReader,
    private readonly state: LogState,
    private readonly resources: Resources,
    private readonly reactions: Reactions,
    private readonly background: Background,
    private readonly notes: DeliveryNotes,
    private readonly clearances: Clearances,
    private readonly dialer: Dialer,
  ) {}

  onApplicationBootstrap(): void {
    this.reactions.add({
      name: 'forget-webhook-deliveries',
      kind: webhookKind,
      when: ({ state }) => !state,
      run: ({ uid }) => this.notes.forget(uid),
    });
    this.background.keep('Sending webhooks', async (signal) => {
      await unlessAborted(this.untilSomeIsEnabled(signal), signal);
      await withSenderLease(this.log.notes, signal, (term) => this.dispatch(term));
    });
  }

  private async untilSomeIsEnabled(signal: AbortSignal): Promise<void> {
    for await (const batch of this.reader.batches({ latestOf: webhookKind }, signal))
      if (batch.some((entry) => isSending(decodeCommit(webhookKind, entry).state))) return;
  }

  private async dispatch(term: AbortSignal): Promise<void> {
    const { log, resources, notes, clearances, dialer } = this;
    const existing: LogEntry[] = [];
    let position = await this.state.each(webhookSubjects, term, (entry) => existing.push(entry));
    const senders = new Senders({
      ...{ log, resources, notes, clearances, dialer },
      turns: new Turns(attemptsAtOnce),
      reading: pLimit(readsAtOnce),
      noticedThrough: () => position,
    });
    const follow = async (): Promise<void> => {
      for (const entry of existing.splice(0)) senders.apply(decodeCommit(webhookKind, entry), position);
      for await (const batch of this.reader.batches({ after: position }, term)) {
        for (const entry of batch) {
          term.throwIfAborted();
          const { kind, ref } = parseSubject(entry.subject);
          if (kind === webhookKind.name) senders.apply(decodeCommit(webhookKind, entry), entry.sequence);
          senders.notice(ref.atespace, entry);
          position = entry.sequence;
        }
        if (senders.isEmpty) return;
      }
    };
    await unlessAborted(follow(), term).finally(() => senders.stop());
  }
}
