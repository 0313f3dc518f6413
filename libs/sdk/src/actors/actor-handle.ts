import { randomUUID } from 'node:crypto';
import { timestampDate, timestampFromDate } from '@bufbuild/protobuf/wkt';
import { hasCode, hasReason } from '#errors';
import {
  ActorState,
  type HistoryEntry,
  type LabeledActor,
  type LogLine,
  LogStream,
  type Point,
  type RewindActorResponse,
} from '#protocol/public';
import { answered, type Cancellable, type Context, formatName, type Ref } from '../context.js';
import type { FetchOptions } from '../ingress.js';
import { retrying, wasLost } from '../retries.js';
import { resuming } from '../streams.js';
import { ActorCommands } from './actor-commands.js';
import { ActorFiles } from './actor-files.js';
import { ActorTimers } from './actor-timers.js';
import type { CommandLine } from './command-spec.js';
import { type ExecOptions, type ExecResult, exec } from './exec.js';

export type ActorStateName = Exclude<keyof typeof ActorState, 'UNSPECIFIED'>;

export type ActorInfo = Ref & {
  uid: string;
  state: ActorStateName;
  template: Ref;
  labels: Record<string, string>;
  createTime: Date;
  worker?: string;
  /** Why it has crashed, if it has. */
  crash?: string;
};

export type LogOptions = Cancellable & {
  /** Goes on with new lines, through sleep and moves, until the actor is deleted. */
  follow?: boolean;
  /** Only this many of the lines that are there already. */
  tail?: number;
  since?: Date;
  until?: Date;
  container?: string;
  stream?: 'stdout' | 'stderr';
};

export type ForkOptions = Cancellable & {
  /** The id or name of a point. Default: the present state. */
  at?: string;
};

export function infoOf({ metadata, status, actorTemplate, labels }: LabeledActor): ActorInfo {
  const { atespace, name, uid, createTime } = answered(metadata);
  const template = answered(actorTemplate);
  return {
    atespace,
    name,
    uid,
    state: ActorState[answered(status).state] as ActorStateName,
    template: { atespace: template.atespace, name: template.name },
    labels,
    createTime: timestampDate(answered(createTime)),
    worker: status?.workerAssignment?.worker?.name,
    crash: status?.crash?.message,
  };
}

const streams = { stdout: LogStream.STDOUT, stderr: LogStream.STDERR };

/** An actor, by its name. Commands, files and `fetch` wake it. */
export class ActorHandle {
  /** Whether the call that gave this handle is known to have made the actor. */
  readonly created: boolean;
  readonly commands: ActorCommands;
  readonly files: ActorFiles;
  readonly timers: ActorTimers;
  readonly #context: Context;

  constructor(
    context: Context,
    readonly ref: Ref,
    { created = false } = {},
  ) {
    this.#context = context;
    this.created = created;
    this.commands = new ActorCommands(context, ref);
    this.files = new ActorFiles(context, ref);
    this.timers = new ActorTimers(context, ref);
  }

  toString(): string {
    return formatName(this.ref);
  }

  async info({ signal }: Cancellable = {}): Promise<ActorInfo> {
    const { actor } = await this.#context.api.fleets.getLabeledActor({ actor: this.ref }, { signal });
    return infoOf(answered(actor));
  }

  /** Runs a command to its end. A string is read by `sh -c`, and an array by no shell. */
  exec(command: CommandLine, options: ExecOptions = {}): Promise<ExecResult> {
    return exec(this.#context, this.ref, command, options);
  }

  /** Sends it an HTTP request through ingress. It follows no redirect, and is never tried again. */
  fetch(path: string, options: FetchOptions = {}): Promise<Response> {
    return this.#context.ingress.fetch(`${this}`, path, options);
  }

  /** What its programs have printed, oldest first. It wakes nothing. */
  async *logs({ since, until, stream, signal, ...plain }: LogOptions = {}): AsyncGenerator<LogLine> {
    const { api, reconnectMs } = this.#context;
    const request = {
      ...plain,
      source: { case: 'actor' as const, value: this.ref },
      sinceTime: since && timestampFromDate(since),
      untilTime: until && timestampFromDate(until),
      stream: stream && streams[stream],
    };
    const responses = resuming(
      (cursor: string | undefined, call) =>
        api.actorLogs.readActorLogs({ ...request, cursor }, { signal: call }),
      { patienceMs: reconnectMs, signal },
    );
    for await (const { lines } of responses) yield* lines;
  }

  /** Sets labels, and removes those that are given as null. Gives all that it then has. */
  async label(
    changes: Record<string, string | null>,
    { signal }: Cancellable = {},
  ): Promise<Record<string, string>> {
    const entries = Object.entries(changes);
    const change = {
      set: Object.fromEntries(entries.filter((entry): entry is [string, string] => entry[1] !== null)),
      remove: entries.filter(([, value]) => value === null).map(([key]) => key),
    };
    const { actor } = await this.#context.api.fleets.labelActor({ actor: this.ref, change }, { signal });
    return answered(actor).labels;
  }

  /** Wakes it and keeps it awake, unlike a command or a request, after which it sleeps by itself. */
  async resume({ signal }: Cancellable = {}): Promise<void> {
    await this.#context.api.control.resumeActor({ actor: this.ref }, { signal });
  }

  async suspend({ signal }: Cancellable = {}): Promise<void> {
    await this.#context.api.control.suspendActor({ actor: this.ref }, { signal });
  }

  /** Returns it to its last snapshot, which is the way out of a crash. */
  async revert({ signal }: Cancellable = {}): Promise<void> {
    await this.#context.api.control.revertActor({ actor: this.ref }, { signal });
  }

  /** Deletes it in any state, with its points, timers and logs. False if there was none. */
  async delete({ signal }: Cancellable = {}): Promise<boolean> {
    const { api, attempts } = this.#context;
    let uid: string | undefined;
    try {
      // With the uid, a repeat cannot hit a new actor of the same name.
      uid = (await this.info({ signal })).uid;
      const request = { actor: this.ref, anyState: true, options: { uid } };
      await retrying(() => api.control.deleteActor(request, { signal }), {
        attempts,
        signal,
        isWorthRetrying: wasLost,
      });
    } catch (error) {
      if (!hasCode(error, 'NOT_FOUND') && !hasReason(error, 'UID_MISMATCH')) throw error;
    }
    return uid !== undefined;
  }

  /** Keeps its memory and files as a point, without stopping it. */
  async checkpoint({
    name,
    note,
    signal,
  }: Cancellable & { name?: string; note?: string } = {}): Promise<Point> {
    const request = { actor: this.ref, name, note };
    return answered((await this.#context.api.timeline.checkpointActor(request, { signal })).point);
  }

  /** Returns it to a point, by id or name. "undo" takes back the last rewind. */
  rewind(
    point: string,
    { note, signal }: Cancellable & { note?: string } = {},
  ): Promise<RewindActorResponse> {
    const request = { actor: this.ref, point, note, requestId: randomUUID() };
    return this.#context.api.timeline.rewindActor(request, { signal });
  }

  /** Makes a new actor in its atespace with its memory and files, and so with its random state and secrets. */
  fork(name: string, options?: ForkOptions): Promise<ActorHandle>;
  fork(names: string[], options?: ForkOptions): Promise<ActorHandle[]>;
  async fork(
    given: string | string[],
    { at, signal }: ForkOptions = {},
  ): Promise<ActorHandle | ActorHandle[]> {
    const request = { actor: this.ref, names: [given].flat(), point: at, requestId: randomUUID() };
    await this.#context.api.timeline.forkActor(request, { signal });
    const handleOf = (name: string): ActorHandle =>
      new ActorHandle(this.#context, { atespace: this.ref.atespace, name }, { created: true });
    return Array.isArray(given) ? given.map(handleOf) : handleOf(given);
  }

  /** Those that it can be rewound to, oldest first. */
  async *points({ signal }: Cancellable = {}): AsyncGenerator<Point> {
    yield* (await this.#context.api.timeline.listPoints({ actor: this.ref }, { signal })).points;
  }

  /** What has happened to it, with who and why, newest first. */
  async *history({ signal }: Cancellable = {}): AsyncGenerator<HistoryEntry> {
    let beforeSequence: bigint | undefined;
    do {
      const request = { actor: this.ref, beforeSequence };
      const { entries, more } = await this.#context.api.timeline.getHistory(request, { signal });
      beforeSequence = more ? entries[0]?.sequence : undefined;
      yield* entries.toReversed();
    } while (beforeSequence);
  }
}
