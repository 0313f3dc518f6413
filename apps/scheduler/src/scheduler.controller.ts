import { Controller } from '@nestjs/common';
import { type MetricAttributes, poolAttributes, present } from '#domain';
import { errorTypeOf, hasCode } from '#errors';
import { Handles, type Reply } from '#messaging';
import { type PlaceRequest, type RankPlacementRequest, SchedulerService } from '#protocol';
import { meter } from '#telemetry';
import { CacheFeed, cacheBehind } from './cache-feed.js';
import { WaitingRoom } from './waiting-room.js';
import { WorkerCache } from './worker-cache.js';

const { place, rankPlacement } = SchedulerService.method;

const durations = meter.createHistogram('ate.scheduler.assignment.duration', {
  description: 'How long placing an actor takes, with any wait for room.',
  unit: 's',
  advice: {
    explicitBucketBoundaries: [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5],
  },
});

@Controller()
export class SchedulerController {
  constructor(
    private readonly waitingRoom: WaitingRoom,
    private readonly cache: WorkerCache,
    private readonly feed: CacheFeed,
  ) {}

  @Handles(rankPlacement)
  async rank({ actorUid, epoch }: RankPlacementRequest): Promise<Reply<typeof rankPlacement>> {
    const rank = await this.cache.rankOf(actorUid, epoch, await this.feed.catchUp());
    if (rank === undefined) throw cacheBehind();
    return { rank };
  }

  @Handles(place)
  async place(request: PlaceRequest): Promise<Reply<typeof place>> {
    const start = performance.now();
    const record = (outcome: string, extra?: MetricAttributes): void =>
      durations.record((performance.now() - start) / 1000, {
        'ate.scheduler.outcome': outcome,
        'ate.sandbox.class': present(request.requirements).sandboxClass,
        ...extra,
      });
    try {
      const placement = await this.waitingRoom.place(request);
      if (placement) record('assigned', poolAttributes(placement.assignment));
      return { placement };
    } catch (error) {
      if (hasCode(error, 'RESOURCE_EXHAUSTED')) record('no_free_worker');
      else record('error', { 'error.type': errorTypeOf(error) });
      throw error;
    }
  }
}
