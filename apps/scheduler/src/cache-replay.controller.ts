import { Controller } from '@nestjs/common';
import { Handles, type Reply } from '#messaging';
import { WorkerCacheService } from '#protocol';
import { WorkerCache } from './worker-cache.js';

const { clearCache, getCacheCheckpoint } = WorkerCacheService.method;

/** For `torpor replay`. The feed notices an empty cache, and fills it. */
@Controller()
export class CacheReplayController {
  constructor(private readonly cache: WorkerCache) {}

  @Handles(clearCache)
  clear(): Promise<void> {
    return this.cache.clear();
  }

  @Handles(getCacheCheckpoint)
  async checkpoint(): Promise<Reply<typeof getCacheCheckpoint>> {
    return { sequence: BigInt(await this.cache.checkpoint()) };
  }
}
