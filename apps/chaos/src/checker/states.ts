import { type Commit, type LoggedEvent, type Operation, type Run, recordsOf } from '../history/records.js';
import { commitsOf, describe } from './commits.js';
import type { AnsweredCall } from './copies.js';
import { broken, type Violation } from './violation.js';

/** What the clients know of a state of the probe. It may also hold calls whose outcome is unknown. */
type Known = {
  calls: number[];
  /** Acknowledged calls that ran while it was being saved, and so may follow those. */
  perhaps?: number[];
  /** False where a fresh boot over the durable directory is in order. */
  hasMemory: boolean;
  /** Completes "which were in". */
  origin: string;
  /** The promise that losing any of it breaks. */
  promise: 1 | 5;
};

type Life = {
  /** Its own name and those of the actors that it descends from. */
  names: string[];
  /** What a revert returns to. */
  stored: Known;
  /** What its next answer must build on. */
  current: Known;
  /** What its latest epoch began with, and each state that an answer showed there. */
  epoch?: { base: Known; steps: { call: AnsweredCall; known: Known }[] };
  checkpointStartedAt?: number;
  /** What a rewind or a fork starts from, by id. */
  points: Map<string | undefined, Known>;
};

const blank: Known = { calls: [], hasMemory: false, origin: 'a new actor', promise: 5 };
const keepsMemory = (saved: { scope?: string } | undefined): boolean =>
  saved?.scope === 'SNAPSHOT_CONTENT_SCOPE_FULL';

/**
 * Promises 1 and 5. Follows the log and works out, from its events alone, which acknowledged calls each
 * answer must list: all that came before, but for those that a revert or a rewind has discarded.
 */
export function checkStates(run: Run, callsOf: Map<number, AnsweredCall[]>): Violation[] {
  const model = new Model(run, callsOf);
  for (const commit of commitsOf(run.log, 'actor', 'tag'))
    for (const event of commit.events) model.follow(commit, event);
  return model.violations;
}

/** A checkpoint is taken at some moment between its two events, while the actor goes on answering. */
function checkpointOf({ epoch, checkpointStartedAt = 0 }: Life, endedAt: number): Known {
  const { base = blank, steps = [] } = epoch ?? {};
  const certain = steps.findLast(({ call }) => call.end < checkpointStartedAt)?.known ?? base;
  const meanwhile = steps.filter(({ call }) => call.start <= endedAt).map(({ call }) => call.id);
  return { ...certain, perhaps: [...(certain.perhaps ?? []), ...meanwhile] };
}

class Model {
  readonly violations: Violation[] = [];

  private readonly operations: Map<number, Operation>;
  /** Of actors and tags, by uid. */
  private readonly lives = new Map<string, Life>();
  /** Of the actor or tag that was last created under each name. */
  private readonly named = new Map<string, Life>();

  constructor(
    run: Run,
    private readonly callsOf: Map<number, AnsweredCall[]>,
  ) {
    this.operations = new Map(recordsOf(run, 'operation').map((operation) => [operation.id, operation]));
  }

  follow(commit: Commit, { type, data }: LoggedEvent): void {
    if (type === 'ActorReserved') this.derive(commit, `tag ${data.actor?.sourceTag?.name}`);
    if (type === 'TagReserved') this.derive(commit, `actor ${data.tag?.sourceActor?.name}`);
    const life = this.lives.get(commit.uid);
    if (!life) return;
    const origin = `${type} at message ${commit.sequence}`;
    switch (type) {
      case 'ActorCreated':
      case 'TagCreated':
        this.named.set(`${commit.kind} ${commit.name}`, life);
        break;
      case 'ActorResumeStarted':
        this.followEpoch(commit, life);
        break;
      case 'ActorCaptured':
      case 'ActorPaused':
        life.current = { ...life.current, hasMemory: keepsMemory(data.capture), origin, promise: 5 };
        break;
      case 'ActorSuspended':
        life.stored = { ...life.current, hasMemory: keepsMemory(data.snapshot), origin, promise: 1 };
        life.current = life.stored;
        break;
      case 'ActorCheckpointStarted':
        life.checkpointStartedAt = commit.storedAt;
        break;
      case 'ActorCheckpointed':
        life.stored = {
          ...checkpointOf(life, commit.storedAt),
          hasMemory: keepsMemory(data.snapshot),
          origin,
          promise: 1,
        };
        break;
      case 'ActorReverted':
        life.current = life.stored;
        break;
      case 'ActorPointKept':
        life.points.set(data.id, life.stored);
        break;
      case 'ActorRewound':
        this.startFrom(commit, life, life, data.point);
        break;
      case 'ActorForked':
        this.startFrom(commit, life, this.lives.get(data.sourceUid ?? ''), data.point);
        break;
    }
  }

  private startFrom(
    commit: Commit,
    life: Life,
    source: Life | undefined,
    point: LoggedEvent['data']['point'],
  ): void {
    const id = typeof point === 'string' ? point : point?.id;
    const known = source?.points.get(id);
    if (!known)
      this.violations.push(
        broken(
          5,
          `Message ${commit.sequence} takes ${describe(commit)} to point ${id}, which was never kept.`,
        ),
      );
    life.names = [...new Set([...(source?.names ?? []), ...life.names])];
    life.stored = life.current = known ?? blank;
  }

  /** By name, not by the snapshot that the event gives, for that may be the wrong one. */
  private derive({ uid, name }: Commit, source: string): void {
    const { names = [], stored = blank } = this.named.get(source) ?? {};
    this.lives.set(uid, { names: [...names, name], stored, current: stored, points: new Map() });
  }

  private followEpoch(start: Commit, life: Life): void {
    const calls = (this.callsOf.get(start.sequence) ?? []).toSorted(
      (a, b) => a.answer.memory.length - b.answer.memory.length,
    );
    const [first] = calls;
    const report = (call: AnsweredCall, { promise, message }: Violation): void =>
      void this.violations.push(
        broken(promise, `The answer to call ${call.id} of ${describe(start)} ${message}.`),
      );
    if (first?.answer.copy.booted && life.current.hasMemory)
      report(first, broken(life.current.promise, `comes of a fresh boot, not of ${life.current.origin}`));
    life.epoch = { base: life.current, steps: [] };
    for (const call of calls) {
      const fault = this.faultOf(call, life);
      if (fault) report(call, fault);
      // Also after a fault, so that one loss is reported once.
      life.current = {
        calls: call.answer.memory,
        hasMemory: true,
        origin: `the answer to call ${call.id}`,
        promise: 5,
      };
      life.epoch.steps.push({ call, known: life.current });
    }
  }

  private faultOf({ id, answer, end }: AnsweredCall, { current, names }: Life): Violation | undefined {
    const { memory, file } = answer;
    const fork = current.calls.findIndex((known, index) => memory[index] !== known);
    if (fork >= 0) {
      const lost = current.calls.slice(fork, fork + 10).join(', ');
      return broken(current.promise, `lacks the calls ${lost}, which were in ${current.origin}`);
    }
    if (file)
      return broken(1, `shows ${memory.length} calls in memory, and ${file.length} other ones on file`);
    if (memory.at(-1) !== id) return broken(2, `is that to call ${memory.at(-1)}`);
    if (new Set(memory).size < memory.length) return broken(2, 'lists a call that was delivered twice');
    for (const extra of memory.slice(current.calls.length, -1)) {
      const call = this.operations.get(extra);
      if (call?.verb !== 'call' || !names.includes(call.name) || call.start > end)
        return broken(2, `lists the call ${extra}, which was not sent to it`);
      if (call.outcome === 'refused') return broken(2, `lists the call ${extra}, which was refused`);
      if (call.outcome === 'ok' && !current.perhaps?.includes(extra))
        return broken(1, `lists the call ${extra}, which is not in ${current.origin}`);
    }
    return undefined;
  }
}
