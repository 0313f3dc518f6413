import { Injectable } from '@nestjs/common';
import {
  allowanceOfWake,
  atespaceKind,
  type Ceiling,
  globalRef,
  identityOf,
  payerOf,
  type WakeAllowance,
} from '#domain';
import { Resources } from '#event-store';
import { Bus } from '#messaging';
import { type ActorRecord, type AtespaceRecord, SchedulerService, type WakeCause } from '#protocol';
import { Quotas } from '#quotas';
import { StorageMeter } from './storage-meter.js';

/** What quotas say of an actor's waking and staying awake. Nothing here waits for Postgres. */
@Injectable()
export class WakeQuotas {
  constructor(
    private readonly resources: Resources,
    private readonly quotas: Quotas,
    private readonly meter: StorageMeter,
    private readonly bus: Bus,
  ) {}

  payerOf(actor: ActorRecord): Promise<AtespaceRecord | undefined> {
    return this.resources.find(atespaceKind, globalRef(payerOf(actor)));
  }

  ceilingOf(payer: AtespaceRecord | undefined): Ceiling {
    return { maxAwake: this.quotas.limitsOf(payer).maxAwake, version: payer?.metadata?.version ?? 0n };
  }

  /** Throws if its atespace stores too much. */
  allowanceOf(actor: ActorRecord, cause: WakeCause, payer: AtespaceRecord | undefined): WakeAllowance {
    try {
      return allowanceOfWake(actor, cause, payer, this.quotas.limitsOf(payer));
    } catch (refusal) {
      // The record may be out of date, as after a change of the defaults. The next wake then does better.
      this.meter.measureSoon(payerOf(actor)).catch(() => {});
      throw refusal;
    }
  }

  /** Whether the log itself shows that the actor's placement came when its atespace had enough. */
  async isBeyondQuota(actor: ActorRecord, payer: AtespaceRecord | undefined): Promise<boolean> {
    const { runningActors } = this.quotas.limitsOf(payer);
    if (runningActors === undefined) return false;
    const placement = { actorUid: identityOf(actor).uid, epoch: actor.epoch };
    const { rank } = await this.bus.call(SchedulerService.method.rankPlacement, placement, {
      repeatable: true,
    });
    return rank > runningActors;
  }
}
