import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { fromJson, type JsonValue, toJson } from '@bufbuild/protobuf';
import { Controller, type OnApplicationBootstrap } from '@nestjs/common';
import { Batcher, endsWithin } from '#concurrency';
import { hasCode, messageOf } from '#errors';
import { pacer, replaceFile } from '#file-trees';
import { Background, Bus, Handles } from '#messaging';
import {
  type FlushMetersRequest,
  MeterHolderService,
  MeteringService,
  type ReportMeterRequest,
  ReportMeterRequestSchema,
} from '#protocol';
import { loggerFor } from '#telemetry';
import { type Instance, machineMs } from '../instances/instance.js';
import { Instances } from '../instances/instances.js';
import { Lease } from '../lease.js';
import { WorkerConfig } from '../worker-config.js';
import { Tally } from './tally.js';

const log = loggerFor('worker');
const sampleIntervalMs = 2000;
const reportIntervalMs = 60_000;
/** However often usage is asked for, it is not appended more often than this. */
const reportRestMs = 1000;
const lastReportMs = 3000;

/** Counts the awake time and CPU of the actors here, keeps that on the disk, and reports it. */
@Controller()
export class MeteringController implements OnApplicationBootstrap {
  private readonly file: string;
  private readonly tally: Tally;
  /** How far each has been counted. */
  private readonly counted = new WeakMap<Instance, { at: number; cpuMs: number }>();
  private readonly startedAt = machineMs();
  private readonly reports = new Batcher(() => this.report(), reportRestMs);
  private readonly saves = new Batcher(() => this.save(), 0);
  private saved = '[]';

  constructor(
    private readonly instances: Instances,
    private readonly lease: Lease,
    private readonly background: Background,
    private readonly bus: Bus,
    config: WorkerConfig,
  ) {
    mkdirSync(config.path('usage'), { recursive: true });
    this.file = config.path('usage', 'unreported.json');
    this.tally = new Tally(this.load());
    instances.beforeDisposal = (instance) => this.sample(instance);
  }

  onApplicationBootstrap(): void {
    this.background.every('The metering', sampleIntervalMs, async () => {
      await this.sampleAll();
      await this.saves.add([]);
    });
    this.background.every(
      'The report of usage',
      reportIntervalMs,
      async () => void (await this.reports.add([])),
    );
  }

  @Handles(MeterHolderService.method.flushMeters)
  async flush({ atespace }: FlushMetersRequest): Promise<void> {
    await this.sampleAll();
    const isWanted = ({ reading }: { reading: ReportMeterRequest }): boolean =>
      reading.lines.some((line) => !atespace || line.atespace === atespace);
    if (this.tally.unreported().some(isWanted)) await this.reports.add([]);
  }

  /** For a worker that leaves, and may never return to send what is on its disk. */
  async close(): Promise<void> {
    await endsWithin(this.report(), lastReportMs).catch(() => {});
    await this.saves.add([]);
  }

  private async sampleAll(): Promise<void> {
    // Each reading blocks for as long as it takes to go through the sandbox's threads in /proc.
    const pace = pacer();
    for (const instance of this.instances.all()) {
      await pace();
      if (instance.phase !== 'ending') await this.sample(instance);
    }
  }

  private async sample(instance: Instance): Promise<void> {
    const { payer, actor, sandbox, wokeAt } = instance;
    if (!payer) return;
    const measured = Math.round((await sandbox?.cpuMillis().catch(() => 0)) ?? 0);
    const at = machineMs();
    // One that was adopted has been counted up to some moment that this process does not know.
    const start =
      wokeAt < this.startedAt ? { at: this.startedAt, cpuMs: measured } : { at: wokeAt, cpuMs: 0 };
    const before = this.counted.get(instance) ?? start;
    const cpuMs = Math.max(measured, before.cpuMs);
    this.counted.set(instance, { at, cpuMs });
    // Without a lease it is frozen, and may be awake elsewhere by now.
    if (!this.lease.isTrusted) return;
    this.tally.add({ payer, actor }, Date.now(), { awakeMs: at - before.at, cpuMs: cpuMs - before.cpuMs });
  }

  private async report(): Promise<void> {
    for (const { reading, acknowledge } of this.tally.unreported()) {
      const options = { repeatable: true, signal: this.background.signal };
      await this.bus.call(MeteringService.method.reportMeter, reading, options).catch((err: unknown) => {
        if (!hasCode(err, 'INVALID_ARGUMENT')) throw err;
        log.error({ err }, `Some usage was refused, and is dropped: ${messageOf(err)}`);
      });
      acknowledge();
    }
  }

  /** It is not synced. A full disk must not stop the counting, or the reports. */
  private async save(): Promise<void> {
    const text = JSON.stringify(
      this.tally.unreported().map(({ reading }) => toJson(ReportMeterRequestSchema, reading)),
    );
    if (text === this.saved) return;
    try {
      await replaceFile(this.file, text);
      this.saved = text;
    } catch (err) {
      log.debug({ err }, `Usage cannot be kept on the disk: ${messageOf(err)}`);
    }
  }

  private load(): ReportMeterRequest[] {
    if (!existsSync(this.file)) return [];
    try {
      const readings: JsonValue[] = JSON.parse(readFileSync(this.file, 'utf8'));
      return readings.map((reading) => fromJson(ReportMeterRequestSchema, reading));
    } catch (err) {
      log.warn(
        { err },
        `The unreported usage in ${this.file} cannot be read, and is lost: ${messageOf(err)}`,
      );
      return [];
    }
  }
}
