import { backoff, pause } from '#concurrency';
import { messageOf, TorporError } from '#errors';
import { ManagedProcess, type Startable } from '#servers';
import { remark } from '../output/terminal.js';
import type { ChildLog } from './child-log.js';

/** A child that lasted this long was healthy, so its next restart is prompt again. */
const healthyAfterMs = 30_000;

/** Keeps one child running. */
export class Supervised {
  private readonly stopping = new AbortController();
  private running?: ManagedProcess;
  private supervision?: Promise<void>;

  constructor(
    private readonly child: Startable,
    private readonly log: ChildLog,
    private readonly onPidChange: () => void,
  ) {}

  get pid(): number | undefined {
    return this.running?.pid;
  }

  /** Ends when the child is ready. Only this first start may fail; later ones are repeated. */
  async start(): Promise<void> {
    const first = this.launch();
    this.supervision = first.then(() => this.restartUntilStopped()).catch(() => {});
    await first.catch((cause) => {
      const message = `${messageOf(cause)} (log: ${this.log.path})`;
      throw new TorporError({ code: 'UNAVAILABLE', reason: 'START_FAILED', message, cause });
    });
  }

  async stop(graceMs: number): Promise<void> {
    this.stopping.abort();
    if ((await this.running?.stop(graceMs)) === 'killed') {
      remark(`${this.child.name} did not stop within ${graceMs / 1000} s, and was killed.`);
    }
    await this.supervision;
  }

  private async launch(): Promise<void> {
    const command = await this.child.prepare();
    this.stopping.signal.throwIfAborted();
    const running = new ManagedProcess(this.child.name, command, (line) => this.log.write(line));
    this.running = running;
    this.onPidChange();
    void running.ended.then(this.onPidChange);
    try {
      await running.untilReady();
      await this.child.afterReady?.();
    } catch (error) {
      if (!this.stopping.signal.aborted) await running.stop();
      throw error;
    }
  }

  private async restartUntilStopped(): Promise<void> {
    const { signal } = this.stopping;
    let news = await this.untilEnded();
    for (let failures = 0; !signal.aborted; ) {
      remark(`${news}; restarting it (log: ${this.log.path})`);
      await pause(backoff(failures, 100, 10_000), signal);
      const started = performance.now();
      news = await this.launch().then(() => this.untilEnded(), messageOf);
      failures = performance.now() - started > healthyAfterMs ? 0 : failures + 1;
    }
  }

  private async untilEnded(): Promise<string> {
    return `${this.child.name} ${await this.running?.ended}`;
  }
}
