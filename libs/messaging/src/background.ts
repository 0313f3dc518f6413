import { setMaxListeners } from 'node:events';
import { Injectable, type OnModuleDestroy } from '@nestjs/common';
import { backoff, pause } from '#concurrency';
import { messageOf, TorporError } from '#errors';
import { loggerFor } from '#telemetry';

const log = loggerFor('background');
const healthyAfterMs = 30_000;

export const serviceStopping = (): TorporError =>
  new TorporError({
    code: 'UNAVAILABLE',
    reason: 'SERVICE_STOPPING',
    message: 'The service is stopping. Try again.',
  });

/** Runs a service's long-lived tasks, and ends them when the service stops. */
@Injectable()
export class Background implements OnModuleDestroy {
  private readonly stopping = new AbortController();
  private readonly tasks: Promise<void>[] = [];

  /** Aborts when the service stops. */
  readonly signal: AbortSignal = this.stopping.signal;

  constructor() {
    setMaxListeners(0, this.signal);
  }

  /** Runs a task for the life of the service, starting it again whenever it ends or fails. */
  keep(name: string, task: (signal: AbortSignal) => Promise<void>): void {
    this.tasks.push(this.supervise(name, task));
  }

  /** Repeats a task, with a pause before each run. */
  every(name: string, intervalMs: number, task: (signal: AbortSignal) => Promise<void>): void {
    this.keep(name, async (signal) => {
      for (;;) {
        await pause(intervalMs, signal);
        await task(signal);
      }
    });
  }

  async onModuleDestroy(): Promise<void> {
    this.stopping.abort(serviceStopping());
    await Promise.all(this.tasks);
  }

  private async supervise(name: string, task: (signal: AbortSignal) => Promise<void>): Promise<void> {
    for (let failures = 0; !this.signal.aborted; failures++) {
      const started = performance.now();
      try {
        await task(this.signal);
      } catch (err) {
        if (!this.signal.aborted) log.warn({ err }, `${name} failed and starts again: ${messageOf(err)}`);
      }
      if (performance.now() - started > healthyAfterMs) failures = 0;
      await pause(backoff(failures, 100, 3000), this.signal).catch(() => {});
    }
  }
}
