import { Controller } from '@nestjs/common';
import { Bus } from '#messaging';
import { TimelineService } from '#protocol';
import { Forwards } from './forwards.js';

@Controller()
@Forwards(...Object.values(TimelineService.method))
export class TimelineController {
  constructor(readonly bus: Bus) {}
}
