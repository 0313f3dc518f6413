import { timestampMs } from '@bufbuild/protobuf/wkt';
import { Controller } from '@nestjs/common';
import { globalRef, meterKind, present, readMeter } from '#domain';
import { Resources } from '#event-store';
import { callingWorker, Handles, type Reply } from '#messaging';
import {
  type CollectMetersRequest,
  MeteringService,
  type MeterLine,
  type ReportMeterRequest,
} from '#protocol';
import { loggerFor } from '#telemetry';
import { Hosting } from './hosting.js';
import { WorkerMeters } from './worker-meters.js';

const { reportMeter, collectMeters } = MeteringService.method;

const log = loggerFor('usage');

@Controller()
export class MeteringController {
  constructor(
    private readonly resources: Resources,
    private readonly hosting: Hosting,
    private readonly workers: WorkerMeters,
  ) {}

  /** A worker bills only an atespace whose actor it has run. That is looked up once for each line of a meter. */
  @Handles(reportMeter)
  async report({ id, time, lines, hosted }: ReportMeterRequest): Promise<void> {
    const reading = { id, time, lines, worker: present(callingWorker()) };
    const known = await this.resources.find(meterKind, globalRef(id));
    if (readMeter(known, reading).length === 0) return;
    const borneOut: MeterLine[] = [];
    for (const line of lines) {
      const { atespace, atespaceUid } = line;
      const claim = {
        worker: reading.worker,
        atespace,
        actor: hosted[atespaceUid],
        sinceMs: timestampMs(present(time)),
      };
      if (
        known?.lines.some((each) => each.atespaceUid === atespaceUid) ||
        (await this.hosting.bearsOut(claim))
      )
        borneOut.push(line);
      else
        log.warn(
          `The log does not show that ${reading.worker} ran an actor of ${atespace}, so that use is not counted.`,
        );
    }
    await this.resources.execute(meterKind, globalRef(id), (meter) =>
      readMeter(meter, { ...reading, lines: borneOut }),
    );
  }

  @Handles(collectMeters)
  async collect({ atespace }: CollectMetersRequest): Promise<Reply<typeof collectMeters>> {
    return { silentWorkers: await this.workers.collect(atespace) };
  }
}
