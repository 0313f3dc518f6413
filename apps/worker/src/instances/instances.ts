import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { backoff, pause, SingleFlight } from '#concurrency';
import { formatRef, present } from '#domain';
import { messageOf } from '#errors';
import { Background, Bus } from '#messaging';
import { LifecycleService } from '#protocol';
import { loggerFor } from '#telemetry';
import { Handover, rememberedEndings } from '../handover/handover.js';
import type { CrashRecord } from '../handover/records.js';
import { Outputs } from '../output/outputs.js';
import type { Crash, Instance, Verdict } from './instance.js';
import { crashOf } from './sandbox-endings.js';

const log = loggerFor('worker');

export const epochEnded: Verdict = {
  refusal: { code: 'ABORTED', reason: 'WORKER_REFUSED', message: 'That placement of the actor has ended.' },
};

/** The actors on this worker, and the epochs that have ended here. */
@Injectable()
export class Instances {
  private readonly byUid = new Map<string, Instance>();
  private readonly endings = new LRUCache<string, { epoch: number; verdict: Verdict }>({
    max: rememberedEndings,
  });
  private readonly disposals = new SingleFlight<void>();
  /** The last look at an instance. It is not waited for, so it must take what it needs at once. */
  beforeDisposal = (_instance: Instance): unknown => undefined;

  constructor(
    private readonly handover: Handover,
    private readonly bus: Bus,
    private readonly background: Background,
    private readonly outputs: Outputs,
  ) {}

  all(): Instance[] {
    return [...this.byUid.values()];
  }

  find(uid: string, epoch: number): Instance | undefined {
    const instance = this.byUid.get(uid);
    return instance?.epoch === epoch ? instance : undefined;
  }

  add(instance: Instance): void {
    this.byUid.set(instance.actor.uid, instance);
    instance.onChange = () => {
      if (instance.phase === 'running' || instance.phase === 'capturing')
        this.handover.keepInstance(instance);
    };
  }

  /** Keeps what it prints, and crashes it when its sandbox ends. */
  watch(instance: Instance): void {
    this.outputs.follow(instance);
    present(instance.sandbox)
      .ended.then((ending) => this.crash(instance, crashOf(ending)))
      .catch((err: unknown) => log.error({ err }, `A dead sandbox could not be removed: ${messageOf(err)}`));
  }

  recallEndings(endings: [uid: string, epoch: number][]): void {
    for (const [uid, epoch] of endings) this.endings.set(uid, { epoch, verdict: epochEnded });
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
    if (!this.hasEnded(uid, epoch)) {
      this.endings.set(uid, { epoch, verdict });
      this.handover.keepEnding(uid, epoch);
    }
    const instance = this.byUid.get(uid);
    if (instance && instance.epoch <= epoch) await this.dispose(instance);
    return (await this.endingOf(uid, epoch)) ?? verdict;
  }

  async crash(instance: Instance, crash: Crash): Promise<void> {
    const { actor, epoch } = instance;
    const isNews = !this.hasEnded(actor.uid, epoch);
    if (isNews) this.handover.keepCrash({ actor, epoch, crash });
    try {
      await this.terminate(actor.uid, epoch, { crash });
    } finally {
      if (isNews) void this.report({ actor, epoch, crash });
    }
  }

  /** One that is only starting has served nothing, so its start is refused instead, and it sleeps on. */
  async crashAll(message: string): Promise<void> {
    await Promise.all(
      this.all().map((instance) =>
        instance.phase === 'starting'
          ? this.terminate(instance.actor.uid, instance.epoch)
          : this.crash(instance, { reason: 'WORKER_LOST', message }),
      ),
    );
  }

  /** Only once the sandbox is gone, since the actor may then be placed again. */
  async report({ actor, epoch, crash }: CrashRecord): Promise<void> {
    const { signal } = this.background;
    log.warn({ actor }, `The actor ${formatRef(actor)} crashed. ${crash.message}`);
    // For as long as the worker lives: nobody else can tell that the actor is not running.
    for (let attempt = 0; !signal.aborted; attempt++) {
      try {
        await this.terminate(actor.uid, epoch);
        await this.bus.call(LifecycleService.method.reportCrash, { actor, epoch, crash }, { signal });
        return this.handover.forgetCrash({ actor, epoch });
      } catch (err) {
        if (attempt === 0) log.warn({ err, actor }, `A crash could not be reported yet: ${messageOf(err)}`);
        await pause(backoff(attempt, 250, 5000), signal).catch(() => {});
      }
    }
  }

  private dispose(instance: Instance): Promise<void> {
    return this.disposals.run(instance.directory, async () => {
      if (instance.phase !== 'ending') this.beforeDisposal(instance);
      await instance.dispose();
      await this.outputs.flush(instance);
      this.handover.forgetInstance(instance);
      if (this.byUid.get(instance.actor.uid) === instance) this.byUid.delete(instance.actor.uid);
    });
  }
}
