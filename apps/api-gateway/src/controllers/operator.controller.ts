import { Controller } from '@nestjs/common';
import { Bus } from '#messaging';
import { OperatorService } from '#protocol';
import { Forwards } from './forwards.js';

@Controller()
@Forwards(...Object.values(OperatorService.method))
export class OperatorController {
  constructor(readonly bus: Bus) {}
}
