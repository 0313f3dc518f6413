import { randomUUID } from 'node:crypto';
import { clone, create } from '@bufbuild/protobuf';
import { timestampFromMs, timestampMs } from '@bufbuild/protobuf/wkt';
import { hourMs, hourOf, type Identity, linesPerMeter, present } from '#domain';
import {
  ActorIdentitySchema,
  MeterLineSchema,
  type ReportMeterRequest,
  ReportMeterRequestSchema,
} from '#protocol';

export type Payer = { name: string; uid: string };

/** Of those that are unreported. The oldest is dropped. */
const meterLimit = 1000;

const timeOf = ({ time }: ReportMeterRequest): number => timestampMs(present(time));

/** This process's meters. Each holds totals that only grow, so a reading can be sent any number of times. */
export class Tally {
  private meters: ReportMeterRequest[] = [];
  /** Those that have grown since their last reading was taken in, each with a count of its changes. */
  private readonly changes = new Map<ReportMeterRequest, number>();

  /** Those of an earlier process are only sent: going on with one that the disk has put back would lose time. */
  constructor(inherited: ReportMeterRequest[] = []) {
    for (const meter of inherited) this.changes.set(meter, 1);
  }

  /** For a stretch of whole milliseconds that ends at this time. It is split where an hour ends. */
  add(
    user: { payer: Payer; actor: Identity },
    endMs: number,
    used: { awakeMs: number; cpuMs: number },
  ): void {
    const { payer, actor } = user;
    const hour = hourOf(endMs - 1);
    const awakeMs = Math.min(used.awakeMs, endMs - hour);
    const cpuMs = awakeMs === used.awakeMs ? used.cpuMs : Math.round((used.cpuMs * awakeMs) / used.awakeMs);
    if (awakeMs < used.awakeMs)
      this.add(user, hour, { awakeMs: used.awakeMs - awakeMs, cpuMs: used.cpuMs - cpuMs });
    const meter = this.meterFor(payer, hour);
    const line = present(meter.lines.find(({ atespaceUid }) => atespaceUid === payer.uid));
    meter.hosted[payer.uid] = create(ActorIdentitySchema, actor);
    line.awakeMs += awakeMs;
    line.cpuMs += cpuMs;
    this.changes.set(meter, (this.changes.get(meter) ?? 0) + 1);
    if (this.changes.size > meterLimit) this.changes.delete(present(this.changes.keys().next().value));
  }

  /** Each with the way to say that it was taken in. */
  unreported(): { reading: ReportMeterRequest; acknowledge(): void }[] {
    return [...this.changes].map(([meter, count]) => ({
      reading: clone(ReportMeterRequestSchema, meter),
      acknowledge: () => this.changes.get(meter) === count && this.changes.delete(meter),
    }));
  }

  private meterFor({ name, uid }: Payer, hour: number): ReportMeterRequest {
    const ofHour = this.meters.filter((meter) => timeOf(meter) === hour);
    const own = ofHour.find(({ lines }) => lines.some(({ atespaceUid }) => atespaceUid === uid));
    if (own) return own;
    let meter = ofHour.find(({ lines }) => lines.length < linesPerMeter);
    if (!meter) {
      meter = create(ReportMeterRequestSchema, { id: randomUUID(), time: timestampFromMs(hour) });
      this.meters = [...this.meters.filter((each) => Math.abs(timeOf(each) - hour) <= hourMs), meter];
    }
    meter.lines.push(create(MeterLineSchema, { atespace: name, atespaceUid: uid }));
    return meter;
  }
}
