import { Controller } from '@nestjs/common';
import { present, refOf, timerView } from '#domain';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { TimerDefinitions } from './timer-definitions.js';

const { createTimer, applyTimer, deleteTimer } = pb.TimerService.method;

@Controller()
export class TimersController {
  constructor(private readonly definitions: TimerDefinitions) {}

  @Handles(createTimer)
  async create({ timer }: pb.CreateTimerRequest): Promise<Reply<typeof createTimer>> {
    return { timer: timerView(await this.definitions.create(present(timer))) };
  }

  @Handles(applyTimer)
  async apply({ timer }: pb.ApplyTimerRequest): Promise<Reply<typeof applyTimer>> {
    const applied = await this.definitions.apply(present(timer));
    return { ...applied, timer: timerView(applied.timer) };
  }

  @Handles(deleteTimer)
  async delete({ timer, options }: pb.DeleteTimerRequest): Promise<Reply<typeof deleteTimer>> {
    return { timer: timerView(await this.definitions.delete(refOf(timer), options)) };
  }
}
