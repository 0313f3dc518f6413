import { create, fromJsonString, toJsonString } from '@bufbuild/protobuf';
import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { Redis } from 'ioredis';
import { actorKind, assignmentTo, bookingOf, holderOf, present, takesActors, workerKind } from '#domain';
import { messageOf, TorporError } from '#errors';
import { decodeCommit, EventLog, type LogEntry, parseSubject } from '#event-store';
import { type Placement, PlacementSchema, type PlaceRequest, type WorkerRecord } from '#protocol';
import { type Dependency, readVariable } from '#service-host';
import { applyScript, claimScript, keyNames } from './cache-scripts.js';

/** The workers that would suit if they had room, with the slots in use on each. */
export type FullWorkers = Record<string, number>;

export type ClaimResult =
  | { outcome: 'claimed'; placement: Placement }
  | { outcome: 'full'; workers: FullWorkers }
  /** The epoch has a confirmed placement already. */
  | { outcome: 'begun' }
  /** The cache was emptied, and is not rebuilt yet. */
  | { outcome: 'behind' };

type Scripted = Redis & {
  applyBatch(...parameters: (string | number)[]): Promise<number>;
  claimRoom(...parameters: (string | number)[]): Promise<[ClaimResult['outcome'], string]>;
};

const unconfirmedClaimMs = 5000;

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
    this.redis = new Redis(readVariable('TORPOR_REDIS_URL'), {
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

  async clear(): Promise<void> {
    await this.redis.del(this.keys).catch(unreachable);
  }

  /** Applies the batch that follows `after`. False if the cache does not reach that far. */
  async apply(batch: LogEntry[], after: number): Promise<boolean> {
    const updates = JSON.stringify(batch.flatMap(updatesFor));
    const last = batch.at(-1)?.sequence ?? after;
    return (await this.redis.applyBatch(...this.keys, after, last, updates).catch(unreachable)) === 1;
  }

  async claim(request: PlaceRequest, leastCheckpoint: number): Promise<ClaimResult> {
    const needs = present(request.requirements);
    const setOf = (names: string[]): object => Object.fromEntries(names.map((name) => [name, true]));
    const wanted = JSON.stringify({
      uid: present(request.actor).uid,
      epoch: request.epoch,
      class: needs.sandboxClass,
      labels: needs.selectors.flatMap(({ matchLabels }) => Object.entries(matchLabels)),
      cpu: needs.cpuMillis,
      memory: needs.memoryBytes,
      profile: needs.cpuProfile,
      unfitCpus: setOf(needs.unfitCpus),
      unfitWorkers: setOf(needs.unfitWorkers),
      only: needs.worker,
      preferred: request.preferredWorker,
    });
    const [outcome, detail] = await this.redis
      .claimRoom(...this.keys, leastCheckpoint, wanted, unconfirmedClaimMs)
      .catch(unreachable);
    if (outcome === 'full') return { outcome, workers: JSON.parse(detail) };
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
    const { ref, state } = decodeCommit(workerKind, entry);
    return [{ sequence, name: ref.name, offer: state && offerOf(state) }];
  }
  if (kind !== actorKind.name) return [];
  const { uid, state } = decodeCommit(actorKind, entry);
  if (!state?.placement) return [{ sequence, uid, epoch: state?.epoch }];
  const { cpuMillis: cpu, memoryBytes: memory } = bookingOf(state.template?.resources);
  return [
    {
      sequence,
      uid,
      epoch: state.epoch,
      claim: { worker: holderOf(state), epoch: state.epoch, cpu, memory },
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
