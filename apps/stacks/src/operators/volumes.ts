import { Injectable } from '@nestjs/common';
import { type Identity, identityOf, volumePart, type Wanted } from '#domain';
import { Bus } from '#messaging';
import { volumeListing } from '#projections';
import * as pb from '#protocol';
import { Inventory } from './inventory.js';
import { type Operator, placeOf, type Sync } from './operator.js';

const { updateVolume, deleteVolume } = pb.VolumeService.method;

@Injectable()
export class VolumeOperator implements Operator<pb.StackVolume, pb.VolumeRecord> {
  readonly part = volumePart;
  readonly resource = 'volume';

  constructor(
    private readonly inventory: Inventory,
    private readonly bus: Bus,
  ) {}

  list(stack: Identity, names: string[]): Promise<pb.VolumeRecord[]> {
    return this.inventory.list(volumeListing, stack, names);
  }

  create(wanted: Wanted<pb.StackVolume>, owner: pb.StackRecord): Promise<unknown> {
    const { metadata, stack } = placeOf(wanted, owner);
    const { capacity, storageClass } = wanted.body;
    const volume = { metadata, capacity, storageClass };
    return this.bus.call(pb.StackPartService.method.createStackVolume, { volume, stack });
  }

  update({ wanted, found }: Required<Sync<pb.StackVolume, pb.VolumeRecord>>): Promise<unknown> {
    return this.bus.call(updateVolume, {
      volume: { metadata: identityOf(found), capacity: wanted.body.capacity },
    });
  }

  delete({ uid, ...volume }: Identity): Promise<unknown> {
    return this.bus.call(deleteVolume, { volume, options: { uid } });
  }
}
