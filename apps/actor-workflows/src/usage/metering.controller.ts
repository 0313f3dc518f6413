import { Controller } from '@nestjs/common';
import { globalRef, meterKind, present, readMeter } from '#domain';
import { Resources } from '#event-store';
import { callingWorker, Handles } from '#messaging';
import { MeteringService, type ReportMeterRequest } from '#protocol';

@Controller()
export class MeteringController {
  constructor(private readonly resources: Resources) {}

  @Handles(MeteringService.method.reportMeter)
  async report({ id, time, lines }: ReportMeterRequest): Promise<void> {
    const reading = { id, time, lines, worker: present(callingWorker()) };
    await this.resources.execute(meterKind, globalRef(id), (meter) => readMeter(meter, reading));
  }
}
