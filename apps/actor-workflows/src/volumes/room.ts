import { Injectable } from '@nestjs/common';
import { identityOf, type Kind } from '#domain';
import { TorporError } from '#errors';
import { Belongings } from '#projections';
import type { AtespaceRecord } from '#protocol';
import { Quotas } from '#quotas';

const mostOfAKind = 100_000;

/** Says whether a caller may add a volume or a volume snapshot to an atespace. */
@Injectable()
export class Room {
  constructor(
    private readonly belongings: Belongings,
    private readonly quotas: Quotas,
  ) {}

  async refusalOf(kind: Kind, atespace: AtespaceRecord, addedBytes = 0n): Promise<TorporError | undefined> {
    const { name } = identityOf(atespace);
    if ((await this.belongings.count(kind, name)) < mostOfAKind)
      return this.quotas.refusalOfData(atespace, addedBytes);
    const message = `The atespace "${name}" has ${mostOfAKind} of the kind ${kind.name}, which is the most. Delete some first.`;
    return new TorporError({ code: 'RESOURCE_EXHAUSTED', reason: 'TOO_MANY_VOLUMES', message });
  }
}
