import { Controller } from '@nestjs/common';
import { Bus } from '#messaging';
import { QuotaService } from '#protocol';
import { Forwards } from './forwards.js';

@Controller()
@Forwards(...Object.values(QuotaService.method))
export class QuotasController {
  constructor(readonly bus: Bus) {}
}
