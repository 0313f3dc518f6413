import { Controller } from '@nestjs/common';
import { Handles, type Reply } from '#messaging';
import { type PlaceRequest, SchedulerService } from '#protocol';
import { WaitingRoom } from './waiting-room.js';

const { place } = SchedulerService.method;

@Controller()
export class SchedulerController {
  constructor(private readonly waitingRoom: WaitingRoom) {}

  @Handles(place)
  async place(request: PlaceRequest): Promise<Reply<typeof place>> {
    return { placement: await this.waitingRoom.place(request) };
  }
}
