import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { backoff, pause, SingleFlight } from '#concurrency';
import { formatRef } from '#domain';
import { messageOf } from '#errors';
import { removeTree } from '#file-trees';
import { Background, Bus } from '#messaging';
import { LifecycleService } from '#protocol';
import type { SandboxDriver } from '#sandbox';
import { loggerFor } from '#telemetry';
import { WorkerConfig } from '../worker-config.js';
import type { Crash, Instance, Verdict } from './instance.js';
import { theDriver } from './sandbox-builder.js';

const log = loggerFor('worker');

/** With the longest wait between them, about an hour. */
const reportAttempts = 720;

export const epochEnded: Verdict = {
  refusal: { code: 'ABORTED', reason: 'WORKER_REFUSED', message: 'That placement of the actor has ended.' },
};

/** The actors on this worker, and the epochs that have ended here. */
@Injectable()
export class Instances implements OnModuleInit {
  private readonly byUid = new Map<string, Instance>();
  /** Far more than can end while one call is on its way. */
  private readonly endings = new LRUCache<string, { epoch: number; verdict: Verdict }>({ max: 20_000 });
  private readonly disposals = new SingleFlight<void>();

  constructor(
    @Inject(theDriver) private readonly driver: SandboxDriver,
    private readonly config: WorkerConfig,
    private readonly bus: Bus,
    private readonly background: Background,
  ) {}

  async onModuleInit(): Promise<void> {
    await this.driver.destroyLeftovers();
    await removeTree(this.config.path('actors'));
  }

  all(): Instance[] {
    return [...this.byUid.values()];
  }

  find(uid: string, epoch: number): Instance | undefined {
    const instance = this.byUid.get(uid);
    return instance?.epoch === epoch ? instance : undefined;
  }

  add(instance: Instance): void {
    this.byUid.set(instance.actor.uid, instance);
  }

  has(uid: string): boolean {
    return this.byUid.has(uid);
  }

  /** How an epoch ended, once its sandbox is gone. Undefined if it has not ended. */
  async endingOf(uid: string, epoch: number): Promise<Verdict | undefined> {
    const ending = this.endings.get(uid);
    if (!ending || ending.epoch < epoch) return undefined;
    const instance = this.find(uid, epoch);
    if (instance) await this.dispose(instance);
    return ending.epoch === epoch ? ending.verdict : epochEnded;
  }

  hasEnded(uid: string, epoch: number): boolean {
    return (this.endings.get(uid)?.epoch ?? 0) >= epoch;
  }

  /** Ends an epoch and any before it, started or not. The first verdict given for an epoch stands. */
  async terminate(uid: string, epoch: number, verdict: Verdict = epochEnded): Promise<Verdict> {
    if (!this.hasEnded(uid, epoch)) this.endings.set(uid, { epoch, verdict });
    const instance = this.byUid.get(uid);
    if (instance && instance.epoch <= epoch) await this.dispose(instance);
    return (await this.endingOf(uid, epoch)) ?? verdict;
  }

  /** Reports only once the sandbox is gone, since the actor may then be placed again. */
  async crash(instance: Instance, crash: Crash): Promise<void> {
    const verdict = await this.terminate(instance.actor.uid, instance.epoch, { crash });
    if (verdict.crash === crash) void this.report(instance, crash);
  }

  async crashAll(message: string): Promise<void> {
    await Promise.all(this.all().map((instance) => this.crash(instance, { reason: 'WORKER_LOST', message })));
  }

  private dispose(instance: Instance): Promise<void> {
    return this.disposals.run(instance.directory, async () => {
      await instance.dispose();
      if (this.byUid.get(instance.actor.uid) === instance) this.byUid.delete(instance.actor.uid);
    });
  }

  private async report({ actor, epoch }: Instance, crash: Crash): Promise<void> {
    const { signal } = this.background;
    log.warn({ actor }, `The actor ${formatRef(actor)} crashed. ${crash.message}`);
    for (let attempt = 0; attempt < reportAttempts && !signal.aborted; attempt++) {
      try {
        await this.bus.call(LifecycleService.method.reportCrash, { actor, epoch, crash }, { signal });
        return;
      } catch (err) {
        if (attempt === 0) log.warn({ err, actor }, `A crash could not be reported yet: ${messageOf(err)}`);
        await pause(backoff(attempt, 250, 5000), signal).catch(() => {});
      }
    }
  }
}
