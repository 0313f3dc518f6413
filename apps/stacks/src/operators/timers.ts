import { create } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import type { Permission } from '#access';
import { type Identity, identityOf, type Ref, timerPart, type Wanted } from '#domain';
import { Bus } from '#messaging';
import { timerListing } from '#projections';
import * as pb from '#protocol';
import { Inventory } from './inventory.js';
import { type Operator, placeOf, rightTo, type Sync } from './operator.js';

const { applyTimer, deleteTimer } = pb.TimerService.method;

const named = (timer: pb.Timer, ref: Ref): pb.Timer => ({
  ...timer,
  metadata: create(pb.ResourceMetadataSchema, ref),
});

@Injectable()
export class TimerOperator implements Operator<pb.Timer, pb.TimerRecord> {
  readonly part = timerPart;
  readonly resource = 'timer';

  constructor(
    private readonly inventory: Inventory,
    private readonly bus: Bus,
  ) {}

  list(stack: Identity, names: string[]): Promise<pb.TimerRecord[]> {
    return this.inventory.list(timerListing, stack, names);
  }

  moreRights(_pair: unknown, stack: Ref): Permission[] {
    return [rightTo('invoke', 'actor', stack)];
  }

  create(wanted: Wanted<pb.Timer>, owner: pb.StackRecord): Promise<unknown> {
    const { metadata, stack } = placeOf(wanted, owner);
    return this.bus.call(pb.StackPartService.method.createStackTimer, {
      timer: named(wanted.body, metadata),
      stack,
    });
  }

  update({ wanted, found }: Required<Sync<pb.Timer, pb.TimerRecord>>): Promise<unknown> {
    return this.bus.call(applyTimer, { timer: named(wanted.body, identityOf(found)) });
  }

  delete({ uid, ...timer }: Identity): Promise<unknown> {
    return this.bus.call(deleteTimer, { timer, options: { uid } });
  }
}
