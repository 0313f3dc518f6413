import { Injectable, Module } from '@nestjs/common';
import {
  atespaceKind,
  blobHold,
  fillOf,
  globalRef,
  type Identity,
  identityOf,
  limitsOf,
  type NamedLimits,
  noRoomFor,
  preconditionFailed,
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
    const stored = await this.usage.storedBytes(name);
    if (fillOf(stored, limits) !== 'within') return tooMuchStored(name, limits);
    return fillOf(stored + addedBytes, limits) === 'within'
      ? undefined
      : noRoomFor(addedBytes, name, stored, limits);
  }

  /** An empty name stands for the shared images, which are the operator's. */
  async refusalOfImage(name: string, bytes: number): Promise<TorporError | undefined> {
    const atespace = await this.find(name);
    return atespace && this.refusalOfData(atespace, BigInt(bytes));
  }

  /** How many more bytes the atespace may store. Undefined if there is no limit. */
  async roomIn(name: string): Promise<bigint | undefined> {
    const atespace = await this.find(name);
    const limit = atespace && this.limitsOf(atespace).storedBytes;
    return limit === undefined ? undefined : limit - (await this.usage.storedBytes(name));
  }

  /** Deleting an image that is in use would free nothing, and only take it out of the count. */
  async checkImageMayGo(name: string, reference: string): Promise<void> {
    const atespace = await this.find(name);
    if (!atespace || this.limitsOf(atespace).storedBytes === undefined) return;
    const holder = await this.usage.holderOf(name, blobHold(reference));
    if (!holder) return;
    throw preconditionFailed(
      'IMAGE_IN_USE',
      `Cannot delete the image "${reference}": the ${holder} keeps its data, which counts towards the quota "storedBytes". Delete that first.`,
    );
  }

  private async find(name: string): Promise<AtespaceRecord | undefined> {
    return name ? this.resources.find(atespaceKind, globalRef(name)) : undefined;
  }
}

@Module({ imports: [CatalogModule], providers: [Quotas], exports: [Quotas] })
export class QuotasModule {}
