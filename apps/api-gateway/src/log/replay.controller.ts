import { Controller } from '@nestjs/common';
import { Ctx, Payload } from '@nestjs/microservices';
import { pause } from '#concurrency';
import { allErasures, atespacesWithHoles, erasureKind } from '#domain';
import { TorporError } from '#errors';
import { EventLog, LogReader, Resources, Verification } from '#event-store';
import { Bus, Handles, type Reply } from '#messaging';
import { allProjections, type ReplayProgress, Replays } from '#projections';
import {
  LogService,
  type ReplayProjectionRequest,
  type VerifyLogRequest,
  WorkerCacheService,
} from '#protocol';
import { notOneOf } from '#public-events';
import type { ApiCall } from '../transport/api-call.js';

const { replayProjection, verifyLog } = LogService.method;
const { clearCache, getCacheCheckpoint } = WorkerCacheService.method;

const workerCache = 'worker-cache';
const projectionNames = [...allProjections.map(({ name }) => name), workerCache];
const cachePollMs = 100;
const cacheStallMs = 30_000;
const longestProblem = 1000;

@Controller()
export class ReplayController {
  constructor(
    private readonly replays: Replays,
    private readonly log: EventLog,
    private readonly reader: LogReader,
    private readonly resources: Resources,
    private readonly bus: Bus,
  ) {}

  @Handles(replayProjection)
  async *replay(
    @Payload() { projection: wanted }: ReplayProjectionRequest,
    @Ctx() { signal }: ApiCall,
  ): AsyncGenerator<Reply<typeof replayProjection>> {
    if (wanted && !projectionNames.includes(wanted)) throw notOneOf('projection', wanted, projectionNames);
    for (const projection of wanted ? [wanted] : projectionNames) {
      const inPostgres = allProjections.find(({ name }) => name === projection);
      let last: ReplayProgress = { sequence: 0, lastSequence: 0 };
      for await (last of inPostgres ? this.replays.replay(inPostgres, signal) : this.rebuildCache(signal))
        yield { projection, progress: progressOf(last) };
      const correctedRows = last.correctedRows === undefined ? undefined : BigInt(last.correctedRows);
      yield { projection, progress: progressOf(last), done: true, correctedRows };
    }
  }

  @Handles(verifyLog)
  async *verify(
    @Payload() _request: VerifyLogRequest,
    @Ctx() { signal }: ApiCall,
  ): AsyncGenerator<Reply<typeof verifyLog>> {
    const lastSequence = await this.log.lastSequence();
    const verification = new Verification();
    // An erasure that begins later waits for this reader. One that is under way may end at any time.
    const erased = new Set(atespacesWithHoles(await this.resources.find(erasureKind, allErasures)));
    yield { progress: progressOf({ sequence: 0, lastSequence }) };
    for await (const batch of this.reader.fromStart(lastSequence, 'verify', signal)) {
      // Read after the batch, since the horizon moves before any message goes.
      const horizon = await this.log.horizon();
      for (const name of atespacesWithHoles(await this.resources.find(erasureKind, allErasures)))
        erased.add(name);
      const mismatches = batch.flatMap((entry) => verification.check(entry, horizon?.sequence, erased) ?? []);
      yield {
        progress: progressOf({ sequence: batch.at(-1)?.sequence ?? 0, lastSequence }),
        mismatches: mismatches.map(({ sequence, subject, problem }) => ({
          sequence: BigInt(sequence),
          subject,
          problem: problem.slice(0, longestProblem),
        })),
        checked: BigInt(verification.checked),
        trusted: BigInt(verification.trusted),
      };
    }
  }

  /** The scheduler rebuilds an empty cache by itself, and holds placements back until it has. */
  private async *rebuildCache(signal: AbortSignal): AsyncGenerator<ReplayProgress> {
    const lastSequence = await this.log.lastSequence();
    await this.bus.call(clearCache, {}, { signal });
    let [reached, movedAt] = [-1, performance.now()];
    while (reached < lastSequence) {
      if (performance.now() - movedAt > cacheStallMs) throw cacheStalled(reached);
      await pause(cachePollMs, signal);
      const sequence = Math.min(
        Number((await this.bus.call(getCacheCheckpoint, {}, { signal })).sequence),
        lastSequence,
      );
      if (sequence === reached) continue;
      [reached, movedAt] = [sequence, performance.now()];
      yield { sequence, lastSequence };
    }
  }
}

const progressOf = ({
  sequence,
  lastSequence,
}: ReplayProgress): { sequence: bigint; lastSequence: bigint } => ({
  sequence: BigInt(sequence),
  lastSequence: BigInt(lastSequence),
});

const cacheStalled = (sequence: number): TorporError =>
  new TorporError({
    code: 'UNAVAILABLE',
    reason: 'CACHE_BEHIND',
    message: `The worker cache has not moved past sequence ${sequence} for ${cacheStallMs / 1000} s. The scheduler keeps trying, and its log has the cause.`,
  });
