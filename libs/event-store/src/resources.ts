import { randomUUID } from 'node:crypto';
import type { Message } from '@bufbuild/protobuf';
import { timestampNow } from '@bufbuild/protobuf/wkt';
import { Injectable } from '@nestjs/common';
import { backoff, pause } from '#concurrency';
import {
  describe,
  existing,
  fold,
  identityOf,
  type Kind,
  present,
  type Ref,
  type ResourceRecord,
} from '#domain';
import { TorporError } from '#errors';
import { currentPrincipal } from '#messaging';
import { currentTraceparent } from '#telemetry';
import { decodeCommit, encodeCommit } from './commit.js';
import { EventLog } from './event-log.js';
import { subjectOf } from './subjects.js';

export type Change<State, Event> = { before: State | undefined; after: State | undefined; events: Event[] };

/** A ref with a uid means that incarnation of the name alone. */
export type Target = Ref & { uid?: string };

const conflictAttempts = 30;

/** Loads resources from the log, and runs deciders against them. */
@Injectable()
export class Resources {
  constructor(private readonly log: EventLog) {}

  /** The stored record, pending or not. */
  async find<State extends ResourceRecord, Event extends Message>(
    kind: Kind<State, Event>,
    target: Target,
  ): Promise<State | undefined> {
    const { state } = await this.read(kind, target);
    return !target.uid || state?.metadata?.uid === target.uid ? state : undefined;
  }

  /** The record as callers see it, or NOT_FOUND. */
  async get<State extends ResourceRecord, Event extends Message>(
    kind: Kind<State, Event>,
    target: Target,
  ): Promise<State> {
    return existing(kind, target, await this.find(kind, target));
  }

  /** Decides about a resource that callers can see, or fails with NOT_FOUND. */
  async change<State extends ResourceRecord, Event extends Message>(
    kind: Kind<State, Event>,
    target: Target,
    decide: (state: State) => Event[],
  ): Promise<Change<State, Event> & { before: State }> {
    const change = await this.execute(kind, target, (state) => decide(existing(kind, target, state)));
    return { ...change, before: present(change.before) };
  }

  /** Decides about one incarnation, and does nothing if that is gone. Gives its state afterwards. */
  async changeIfPresent<State extends ResourceRecord, Event extends Message>(
    kind: Kind<State, Event>,
    target: Required<Target>,
    decide: (state: State) => Event[],
  ): Promise<State | undefined> {
    const isTarget = (state: State | undefined): state is State => state?.metadata?.uid === target.uid;
    const { after } = await this.execute(kind, target, (state) => (isTarget(state) ? decide(state) : []));
    return isTarget(after) ? after : undefined;
  }

  /** Appends what `decide` yields. If another writer comes first, it reloads and decides again. */
  async execute<State extends ResourceRecord, Event extends Message>(
    kind: Kind<State, Event>,
    ref: Ref,
    decide: (state: State | undefined) => Event[],
  ): Promise<Change<State, Event>> {
    if (ref.atespace && kind.owner !== 'atespace') throw new Error(`An atespace cannot own a ${kind.name}.`);
    for (let attempt = 0; attempt < conflictAttempts; attempt++) {
      const { state: before, sequence } = await this.read(kind, ref);
      const events = decide(before);
      if (events.length === 0) return { before, after: before, events };

      const time = timestampNow();
      const after = fold(kind, before, events, time);
      const stillHeld = new Set(after && kind.holds?.(after));
      const data = encodeCommit(kind, {
        commandId: randomUUID(),
        principal: currentPrincipal(),
        time,
        traceparent: currentTraceparent(),
        uid: identityOf(present(after ?? before)).uid,
        events,
        state: after,
        released: ((before && kind.holds?.(before)) ?? []).filter((key) => !stillHeld.has(key)),
      });
      if (await this.log.append(subjectOf(kind, ref), data, sequence)) return { before, after, events };
      if (attempt > 0) await pause(backoff(attempt, 1, 100));
    }
    throw new TorporError({
      code: 'ABORTED',
      reason: 'TOO_MANY_WRITERS',
      message: `Too many callers are changing the ${describe(kind, ref)} at once. Try again.`,
    });
  }

  private async read<State extends ResourceRecord, Event extends Message>(
    kind: Kind<State, Event>,
    ref: Ref,
  ): Promise<{ state: State | undefined; sequence: number }> {
    const entry = await this.log.last(subjectOf(kind, ref));
    return { state: entry && decodeCommit(kind, entry).state, sequence: entry?.sequence ?? 0 };
  }
}
