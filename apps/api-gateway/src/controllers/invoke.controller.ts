import { Controller } from '@nestjs/common';
import { Bus } from '#messaging';
import { InvokeService } from '#protocol';
import { Forwards } from './forwards.js';

@Controller()
@Forwards(InvokeService.method.invokeActor)
export class InvokeController {
  constructor(readonly bus: Bus) {}
}
