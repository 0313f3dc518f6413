import { create, fromJsonString, toJsonString } from '@bufbuild/protobuf';
import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { Redis } from 'ioredis';
import {
  actorKind,
  assignmentTo,
  bookingOf,
  holderOf,
  payerOf,
  present,
  takesActors,
  workerKind,
} from '#domain';
import { messageOf, TorporError } from '#errors';
import { EventLog, type LogEntry, parseSubject, sharedCommit } from '#event-store';
import {
  type Placement,
  PlacementSchema,
  type PlaceRequest,
  type Requirements,
  type WorkerRecord,
} from '#protocol';
import { type Dependency, readVariable } from '#service-host';
import { redisTls } from '#tls';
import { applyScript, claimScript, keyNames } from './cache-scripts.js';

/** The workers that would suit if they had room, with the slots in use on each. */
export type FullWorkers = Record<string, number>;

export type ClaimResult =
  | { outcome: 'claimed'; placement: Placement }
  /** `running` counts the claims of its atespace, if that has a limit. */
  | { outcome: 'full'; workers: FullWorkers; running: number }
  /** Its atespace has as many claims as it may, on these workers. */
  | { outcome: 'quota'; workers: FullWorkers }
  /** The epoch has a confirmed placement already. */
  | { outcome: 'begun' }
  /** Its gang has reserved room that is still being cleared. */
  | { outcome: 'pending' }
  /** The cache was emptied, and is not rebuilt yet. */
  | { outcome: 'behind' };

type Scripted = Redis & {
  applyBatch(...parameters: (string | number)[]): Promise<number>;
  claimRoom(...parameters: (string | number)[]): Promise<[ClaimResult['outcome'], string, number]>;
};

const unconfirmedClaimMs = 5000;

export const payerIn = ({ payer, actor }: PlaceRequest): string => payer || present(actor).atespace;

const setOf = (names: string[]): object => Object.fromEntries(names.map((name) => [name, true]));

/** As the scripts read them. */
export const needsOf = (needs: Requirements): object => ({
  class: needs.sandboxClass,
  labels: needs.selectors.flatMap(({ matchLabels }) => Object.entries(matchLabels)),
  cpu: needs.cpuMillis,
  memory: needs.memoryBytes,
  profile: needs.cpuProfile,
  unfitCpus: setOf(needs.unfitCpus),
  unfitWorkers: setOf(needs.unfitWorkers),
  only: needs.worker,
});

/** Who has room, in Redis. It is derived from the log, and may be emptied at any time. */
@Injectable()
export class WorkerCache implements Dependency, OnApplicationShutdown {
  readonly dependencyName = 'redis';
  private readonly redis: Scripted;
  private readonly keys: string[];
  private lastFailure?: Error;

  constructor(log: EventLog) {
    this.keys = keyNames.map((name) => `torpor:{${log.id}}:${name}`);
    const numberOfKeys = keyNames.length;
    const url = readVariable('TORPOR_REDIS_URL');
    this.redis = new Redis(url, {
      ...redisTls(url),
      commandTimeout: 5000,
      retryStrategy: () => 250,
      scripts: {
        applyBatch: { lua: applyScript, numberOfKeys },
        claimRoom: { lua: claimScript, numberOfKeys },
      },
    }) as Scripted;
    this.redis.on('error', (error) => {
      this.lastFailure = error;
    });
  }

  async checkHealth(): Promise<void> {
    if (this.redis.status !== 'ready') throw this.lastFailure ?? new Error('the connection is lost');
    await this.redis.ping();
  }

  async checkpoint(): Promise<number> {
    return Number(await this.redis.get(present(this.keys[0])).catch(unreachable));
  }

  /** Runs a script that only reads, on the keys with these names. */
  inspect(script: string, names: string[], parameters: string[]): Promise<unknown> {
    const keys = names.map((name) => present(this.keys[keyNames.indexOf(name)]));
    return this.redis.eval(script, keys.length, ...keys, ...parameters).catch(unreachable);
  }

  /** Runs a script that begins with the `bookkeeping`. */
  run(script: string, ...parameters: (string | number)[]): Promise<unknown> {
    return this.redis.eval(script, this.keys.length, ...this.keys, ...parameters).catch(unreachable);
  }

  /** Those of the actors that are members of a gang with a reservation. */
  async reservedAmong(uids: string[]): Promise<Set<string>> {
    if (uids.length === 0) return new Set();
    const key = present(this.keys[keyNames.indexOf('reserved')]);
    const reserved = new Set(await this.redis.zrange(key, 0, -1).catch(unreachable));
    return new Set(uids.filter((uid) => reserved.has(uid)));
  }

  async clear(): Promise<void> {
    await this.redis.del(this.keys).catch(unreachable);
  }

  /** Applies the batch that follows `after`. False if the cache does not reach that far. */
  async apply(batch: LogEntry[], after: number): Promise<boolean> {
    const updates = JSON.stringify(batch.flatMap(updatesFor));
    const last = batch.at(-1)?.sequence ?? after;
    return (await this.redis.applyBatch(...this.keys, after, last, updates).catch(unreachable)) === 1;
  }

  /** How many confirmed claims its atespace had when this one was confirmed. 0 if it has ended, and undefined if the cache was emptied. */
  async rankOf(uid: string, epoch: number, leastCheckpoint: number): Promise<number | undefined> {
    const script = "return { redis.call('GET', KEYS[1]), redis.call('HGET', KEYS[2], ARGV[1]) }";
    const [position, json] = (await this.inspect(script, ['checkpoint', 'claims'], [uid])) as (
      | string
      | null
    )[];
    if (Number(position) < leastCheckpoint) return undefined;
    const claim: { epoch?: number; rank?: number } = JSON.parse(json ?? '{}');
    return claim.epoch === epoch ? (claim.rank ?? 0) : 0;
  }

  /** With `quotaOnly` it is not this request's turn, and it is told that all is full unless its quota is. */
  async claim(request: PlaceRequest, leastCheckpoint: number, quotaOnly = false): Promise<ClaimResult> {
    const wanted = JSON.stringify({
      ...needsOf(present(request.requirements)),
      uid: present(request.actor).uid,
      epoch: request.epoch,
      preferred: request.preferredWorker,
      payer: payerIn(request),
      limit: request.runningLimit,
      quotaOnly,
    });
    const [outcome, detail, running] = await this.redis
      .claimRoom(...this.keys, leastCheckpoint, wanted, unconfirmedClaimMs)
      .catch(unreachable);
    if (outcome === 'full') return { outcome, workers: JSON.parse(detail), running };
    if (outcome === 'quota') return { outcome, workers: JSON.parse(detail) };
    if (outcome !== 'claimed') return { outcome };
    return { outcome, placement: { ...fromJsonString(PlacementSchema, detail), epoch: request.epoch } };
  }

  onApplicationShutdown(): void {
    this.redis.disconnect();
  }
}

function updatesFor(entry: LogEntry): object[] {
  const { sequence } = entry;
  const { kind } = parseSubject(entry.subject);
  if (kind === workerKind.name) {
    const { ref, state } = sharedCommit(workerKind, entry);
    return [{ sequence, name: ref.name, offer: state && offerOf(state) }];
  }
  if (kind !== actorKind.name) return [];
  const { uid, state } = sharedCommit(actorKind, entry);
  if (!state?.placement) return [{ sequence, uid, epoch: state?.epoch }];
  const { cpuMillis: cpu, memoryBytes: memory } = bookingOf(state.template?.resources);
  return [
    {
      sequence,
      uid,
      epoch: state.epoch,
      claim: { worker: holderOf(state), epoch: state.epoch, cpu, memory, payer: payerOf(state) },
    },
  ];
}

function offerOf(worker: WorkerRecord): string | undefined {
  if (!takesActors(worker) || !worker.capacity?.actors) return undefined;
  const { cpuMillis: cpu, memoryBytes: memory } = bookingOf(worker.capacity.resources);
  const placement = create(PlacementSchema, { assignment: assignmentTo(worker), lease: worker.lease });
  return JSON.stringify({
    class: worker.spec?.sandboxClass,
    labels: worker.spec?.labels,
    profile: worker.lease?.cpuProfile,
    slots: worker.capacity.actors,
    cpu,
    memory,
    placement: toJsonString(PlacementSchema, placement),
  });
}

function unreachable(cause: unknown): never {
  throw new TorporError({
    code: 'UNAVAILABLE',
    reason: 'CACHE_UNAVAILABLE',
    message: `The worker cache did not answer (${messageOf(cause)}). Check Redis, then try again.`,
    cause,
  });
}
