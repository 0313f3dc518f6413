import { Injectable, Module } from '@nestjs/common';
import {
  atespaceKind,
  fillOf,
  globalRef,
  type Identity,
  identityOf,
  limitsOf,
  type NamedLimits,
  tooManyActors,
  tooMuchStored,
} from '#domain';
import type { TorporError } from '#errors';
import { Resources } from '#event-store';
import { CatalogModule, Usage } from '#projections';
import type { AtespaceRecord, QuotaLimits } from '#protocol';
import { readVariable } from '#service-host';

/** Says what an atespace may use, and why it may have no more. It asks Postgres only about a limit that is set. */
@Injectable()
export class Quotas {
  private readonly defaults: NamedLimits = {
    actors: readVariable('TORPOR_QUOTA_ACTORS'),
    runningActors: readVariable('TORPOR_QUOTA_RUNNING_ACTORS'),
    storedBytes: readVariable('TORPOR_QUOTA_STORED_BYTES'),
    maxAwake: readVariable('TORPOR_QUOTA_MAX_AWAKE'),
  };

  constructor(
    private readonly resources: Resources,
    private readonly usage: Usage,
  ) {}

  limitsOf(atespace: AtespaceRecord | undefined): QuotaLimits {
    return limitsOf(atespace, this.defaults);
  }

  /** For an actor that is pending, or else for one that is yet to be reserved. */
  async refusalOfActor(atespace: AtespaceRecord, pending?: Identity): Promise<TorporError | undefined> {
    const { actors: limit } = this.limitsOf(atespace);
    if (limit === undefined) return undefined;
    const { name } = identityOf(atespace);
    const others = await (pending ? this.usage.actorsAheadOf(pending) : this.usage.actors(name));
    return others >= limit ? tooManyActors(name, limit) : undefined;
  }

  /** For something that makes the store keep data. */
  async refusalOfData(atespace: AtespaceRecord, addedBytes = 0n): Promise<TorporError | undefined> {
    const limits = this.limitsOf(atespace);
    if (limits.storedBytes === undefined) return undefined;
    const { name } = identityOf(atespace);
    const fill = fillOf((await this.usage.storedBytes(name)) + addedBytes, limits);
    return fill === 'within' ? undefined : tooMuchStored(name, limits);
  }

  async checkRoomFor(name: string, addedBytes: bigint): Promise<void> {
    const atespace = await this.resources.find(atespaceKind, globalRef(name));
    const refusal = atespace && (await this.refusalOfData(atespace, addedBytes));
    if (refusal) throw refusal;
  }
}

@Module({ imports: [CatalogModule], providers: [Quotas], exports: [Quotas] })
export class QuotasModule {}
