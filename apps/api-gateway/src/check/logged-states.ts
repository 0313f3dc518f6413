import { randomUUID } from 'node:crypto';
import type { Message } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { AckPolicy, DeliverPolicy, nanos } from 'nats';
import type { Kind, Ref, ResourceRecord } from '#domain';
import { decodeCommit, EventLog, readerPrefix, streamName, subjectOf, subjectsOfKind } from '#event-store';
import type { Difference, Suspect } from './comparison.js';

const batchLimit = 250;
/** Verifying the snapshots of one batch can take long. */
const consumerIdleMs = 3600_000;

/** What the log says of resources, without the help of any projection. */
@Injectable()
export class LoggedStates {
  constructor(private readonly log: EventLog) {}

  /** Every resource of a kind that exists from before this call until after it, and maybe others. */
  async *all<State extends ResourceRecord, Event extends Message>(
    kind: Kind<State, Event>,
    signal: AbortSignal,
  ): AsyncGenerator<State[]> {
    const info = await this.log.manager.consumers.add(streamName, {
      // So that one that is left on a dead server stops neither retention nor a backup.
      name: readerPrefix + randomUUID(),
      deliver_policy: DeliverPolicy.LastPerSubject,
      filter_subject: subjectsOfKind(kind),
      ack_policy: AckPolicy.None,
      inactive_threshold: nanos(consumerIdleMs),
      mem_storage: true,
      num_replicas: 1,
    });
    const consumer = await this.log.client.consumers.get(streamName, info.name);
    try {
      const end = await this.log.lastSequence();
      let delivered = 0;
      for (let pending = info.num_pending; pending > 0; ) {
        signal.throwIfAborted();
        const before = delivered;
        const states: State[] = [];
        const messages = await consumer.fetch({ max_messages: Math.min(pending, batchLimit), expires: 2000 });
        for await (const { seq, subject, data, info } of messages) {
          if (info.deliverySequence !== ++delivered) throw lostMessage();
          pending = seq < end ? info.pending : 0;
          const { state } = decodeCommit(kind, { sequence: seq, subject, data });
          if (state && seq <= end) states.push(state);
        }
        if (delivered === before) {
          const now = await consumer.info();
          if (now.delivered.consumer_seq !== delivered) throw lostMessage();
          pending = now.num_pending;
        }
        if (states.length > 0) yield states;
      }
    } finally {
      await consumer.delete().catch(() => {});
    }
  }

  async one<State extends ResourceRecord, Event extends Message>(
    kind: Kind<State, Event>,
    ref: Ref,
  ): Promise<State | undefined> {
    const entry = await this.log.last(subjectOf(kind, ref));
    return entry && decodeCommit(kind, entry).state;
  }

  /** A look counts only if the log says the same of the resource before it and after. */
  suspect<State extends ResourceRecord, Event extends Message>(
    kind: Kind<State, Event>,
    ref: Ref,
    aspect: string,
    compare: (state: State | undefined) => Promise<Difference | undefined>,
  ): Suspect {
    const look: Suspect['look'] = async () => {
      const before = await this.log.last(subjectOf(kind, ref));
      const difference = await compare(before && decodeCommit(kind, before).state);
      if (!difference) return undefined;
      const after = await this.log.last(subjectOf(kind, ref));
      return after?.sequence === before?.sequence ? difference : 'moved';
    };
    return { kind: kind.name, ref, aspect, look };
  }
}

const lostMessage = (): Error => new Error('A message of the log was lost on its way here. Check again.');
