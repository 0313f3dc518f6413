import { randomUUID } from 'node:crypto';
import type { Message } from '@bufbuild/protobuf';
import { timestampNow } from '@bufbuild/protobuf/wkt';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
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
  refOf,
} from '#domain';
import { TorporError } from '#errors';
import { currentPrincipal } from '#messaging';
import { currentTraceparent } from '#telemetry';
import { encodeCommit } from './commit.js';
import { EventLog } from './event-log.js';
import { rememberCommit, sharedCommit } from './recent-commits.js';
import { subjectOf } from './subjects.js';

export type Change<State, Event> = { before: State | undefined; after: State | undefined; events: Event[] };

/** A ref with a uid means that incarnation of the name alone. */
export type Target = Ref & { uid?: string };

/** A resource as of its last message, which has this many bytes. */
type Loaded<State> = { state: State | undefined; sequence: number; bytes: number };

/** How far behind the log a `LogMirror` may answer. */
export const mirrorLagMs = 200;

const conflictAttempts = 30;

/** Loads resources from the log, and runs deciders against them. */
@Injectable()
export class Resources {
  /** By subject, and perhaps out of date. It serves only for a write, which the log then refuses if it was. */
  private readonly lastSeen = new LRUCache<string, Loaded<ResourceRecord>>({
    maxSize: 2 * 1024 * 1024,
    sizeCalculation: ({ bytes }) => bytes,
  });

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
    const guess = this.lastSeen.get(subjectOf(kind, ref)) as Loaded<State> | undefined;
    const guessed = guess && eventsOrNone(decide, guess.state);
    const quick = guess && guessed?.length && (await this.append(kind, ref, guess, guessed));
    if (quick) return quick;
    for (let attempt = 0; attempt < conflictAttempts; attempt++) {
      const loaded = await this.read(kind, ref);
      const events = decide(loaded.state);
      if (events.length === 0) return { before: loaded.state, after: loaded.state, events };
      const change = await this.append(kind, ref, loaded, events);
      if (change) return change;
      if (attempt > 0) await pause(backoff(attempt, 1, 100));
    }
    throw new TorporError({
      code: 'ABORTED',
      reason: 'TOO_MANY_WRITERS',
      message: `Too many callers are changing the ${describe(kind, ref)} at once. Try again.`,
    });
  }

  /** Undefined if the resource has changed since it was loaded. */
  private async append<State extends ResourceRecord, Event extends Message>(
    kind: Kind<State, Event>,
    ref: Ref,
    { state: before, sequence: expected }: Loaded<State>,
    events: Event[],
  ): Promise<Change<State, Event> | undefined> {
    const time = timestampNow();
    const after = fold(kind, before, events, time);
    const stillHeld = new Set(after && kind.holds?.(after));
    const content = {
      commandId: randomUUID(),
      principal: currentPrincipal(),
      time,
      traceparent: currentTraceparent(),
      uid: identityOf(present(after ?? before)).uid,
      events,
      state: after,
      released: ((before && kind.holds?.(before)) ?? []).filter((key) => !stillHeld.has(key)),
    };
    const [subject, data] = [subjectOf(kind, ref), encodeCommit(kind, content)];
    rememberCommit({ subject, data, commit: { ...content, ref: refOf(ref) } });
    const sequence = await this.log.append(subject, data, expected);
    if (!sequence) return undefined;
    this.see(subject, { state: after, sequence, bytes: data.length });
    // So that it holds at every router by the time that it is acknowledged.
    if (before && kind.reroutes?.(before, after)) await pause(mirrorLagMs);
    return { before, after, events };
  }

  private async read<State extends ResourceRecord, Event extends Message>(
    kind: Kind<State, Event>,
    ref: Ref,
  ): Promise<Loaded<State>> {
    const subject = subjectOf(kind, ref);
    const entry = await this.log.last(subject);
    const state = entry && sharedCommit(kind, entry).state;
    const loaded = { state, sequence: entry?.sequence ?? 0, bytes: entry?.data.length ?? 0 };
    this.see(subject, loaded);
    return loaded;
  }

  private see(subject: string, loaded: Loaded<ResourceRecord>): void {
    if (loaded.state) this.lastSeen.set(subject, loaded);
    else this.lastSeen.delete(subject);
  }
}

/** No append would confirm a refusal, so one that rests on a guess does not count. */
function eventsOrNone<State, Event>(decide: (state: State) => Event[], guess: State): Event[] {
  try {
    return decide(guess);
  } catch {
    return [];
  }
}
