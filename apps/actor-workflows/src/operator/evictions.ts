import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import { endsWithin } from '#concurrency';
import { explain, holderOf, identityOf, refOf } from '#domain';
import { Bus, type Reply } from '#messaging';
import { Catalog } from '#projections';
import {
  type ActorRecord,
  ActorState,
  Control,
  type EvictWorkerRequest,
  type OperatorService,
  SleepCause,
  type Worker,
} from '#protocol';
import { Obstacles } from '../lifecycle/obstacles.js';
import { Verbs } from '../lifecycle/verbs.js';

const defaultDeadlineSeconds = 120;
/** An actor that is starting or pausing can be suspended only after that, and a capture may fail by chance. */
const roundLimit = 4;
const suspendsAtOnce = 8;
const reportLimit = 100;

/** Empties a worker. Unlike one that is stopping, it gives up no actor that cannot be saved. */
@Injectable()
export class Evictions {
  constructor(
    private readonly verbs: Verbs,
    private readonly catalog: Catalog,
    private readonly obstacles: Obstacles,
    private readonly bus: Bus,
  ) {}

  async empty({
    worker,
    deadlineSeconds,
  }: EvictWorkerRequest): Promise<Reply<typeof OperatorService.method.evictWorker>> {
    const giveUpAt = performance.now() + (deadlineSeconds || defaultDeadlineSeconds) * 1000;
    const { name } = refOf(worker);
    const drain = (): Promise<Worker> => this.bus.call(Control.method.drainWorker, { worker });
    await drain();
    const limit = pLimit(suspendsAtOnce);
    let remaining = await this.actorsOn(name);
    for (let round = 0; round < roundLimit && remaining.length > 0 && performance.now() < giveUpAt; round++) {
      const suspends = remaining.map((actor) =>
        limit(() => this.verbs.sleep(identityOf(actor), { epoch: actor.epoch, cause: SleepCause.DRAIN })),
      );
      await endsWithin(Promise.allSettled(suspends), giveUpAt - performance.now());
      limit.clearQueue();
      remaining = await this.actorsOn(name);
    }
    return {
      // Draining again changes nothing, and gives the worker as it is now.
      worker: await drain(),
      remaining: remaining
        .slice(0, reportLimit)
        .map((actor) => ({ actor: refOf(actor.metadata), why: this.why(actor) })),
    };
  }

  private async actorsOn(worker: string): Promise<ActorRecord[]> {
    const held = await this.catalog.actorsHeldBy(worker);
    return held.filter((actor) => holderOf(actor) === worker && actor.state !== ActorState.CRASHED);
  }

  private why(actor: ActorRecord): string {
    if (actor.operation) return explain(actor, { obstacle: this.obstacles.of(actor) }).explanation;
    const failure = actor.outcome?.sleepCause === SleepCause.DRAIN ? actor.outcome.failure : undefined;
    return failure?.message ?? 'The deadline passed before its turn.';
  }
}
