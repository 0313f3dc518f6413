import { Injectable } from '@nestjs/common';
import { atespaceKind, globalRef, identityOf, isPortable, type Kind, present } from '#domain';
import { TorporError } from '#errors';
import { Resources } from '#event-store';
import { Belongings } from '#projections';
import { type AtespaceRecord, memoryBytes, type VolumeRecord } from '#protocol';
import { Quotas } from '#quotas';

const mostOfAKind = 100_000;

/** Says whether a caller may add a volume or a volume snapshot to an atespace, or enlarge a volume. */
@Injectable()
export class Room {
  constructor(
    private readonly resources: Resources,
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

  /** Only a volume that stays on a worker counts at its capacity. */
  async checkGrowth(volume: VolumeRecord, capacity: string): Promise<void> {
    const addedBytes = memoryBytes(capacity) - memoryBytes(present(volume.spec).capacity);
    if (isPortable(volume) || addedBytes <= 0) return;
    const atespace = await this.resources.get(atespaceKind, globalRef(identityOf(volume).atespace));
    const refusal = await this.quotas.refusalOfData(atespace, BigInt(addedBytes));
    if (refusal) throw refusal;
  }
}
