import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { present } from '#domain';
import { removeTree } from '#file-trees';
import type { Site } from '../site.js';
import { until } from '../until.js';

/** The worker of a site that has one, as seen from outside. */
export class OnlyWorker {
  constructor(private readonly site: Site) {}

  /** Waits until each capture has gone to the cache, and the cache has no more than so many snapshots. */
  settled(cached = Infinity): Promise<void> {
    return until(
      'the worker to settle',
      async () => this.pathsIn('captures').length === 0 && this.pathsIn('cache').length <= cached,
    );
  }

  /** So that the next wake proves what the store has. */
  async loseCache(): Promise<void> {
    await this.settled();
    for (const path of this.pathsIn('cache')) await removeTree(path);
  }

  /** The most that its process had resident during the work, by the kernel's own record. */
  async peakMiB(work: () => Promise<unknown>): Promise<number> {
    const process = `/proc/${present(this.site.torpor.connection().pids.worker?.[0])}`;
    const resetPeak = '5';
    writeFileSync(`${process}/clear_refs`, resetPeak);
    await work();
    return Number(/^VmHWM:\s+(\d+)/m.exec(readFileSync(`${process}/status`, 'utf8'))?.[1]) / 1024;
  }

  private pathsIn(folder: string): string[] {
    const directory = join(this.site.torpor.data, 'workers/worker-0', folder);
    return readdirSync(directory).map((name) => join(directory, name));
  }
}
