import { Controller } from '@nestjs/common';
import { Handles, type Reply } from '#messaging';
import {
  type ReleaseRoomRequest,
  type RenewRoomRequest,
  ReservationService,
  type ReserveRoomRequest,
} from '#protocol';
import { Gangs } from './gangs.js';
import { Holds } from './holds.js';

const { reserveRoom, renewRoom, releaseRoom } = ReservationService.method;

@Controller()
export class ReservationsController {
  constructor(
    private readonly gangs: Gangs,
    private readonly holds: Holds,
  ) {}

  @Handles(reserveRoom)
  async reserve(request: ReserveRoomRequest): Promise<Reply<typeof reserveRoom>> {
    return { actorUids: await this.gangs.reserve(request) };
  }

  @Handles(renewRoom)
  renew({ actorUids }: RenewRoomRequest): Promise<void> {
    return this.holds.renew(actorUids);
  }

  @Handles(releaseRoom)
  release({ actorUids }: ReleaseRoomRequest): Promise<void> {
    return this.holds.release(actorUids);
  }
}
