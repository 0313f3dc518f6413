import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import type { z } from 'zod';
import { hasReason, messageOf, TorporError } from '#errors';
import { Background } from '#messaging';
import { loggerFor } from '#telemetry';
import type { Instance, Placed } from '../instances/instance.js';
import { WorkerConfig } from '../worker-config.js';
import {
  type CrashRecord,
  crashRecord,
  endingRecord,
  formatVersion,
  type InstanceRecord,
  instanceRecord,
  type LeaseRecord,
  leaseRecord,
  recordOf,
} from './records.js';

const log = loggerFor('worker');
const leaseFile = 'lease.json';
const endingsFile = 'endings.jsonl';
const retryIntervalMs = 1000;

/** Far more than can end while one call is on its way. */
export const rememberedEndings = 20_000;

export type Inheritance = {
  lease: LeaseRecord;
  instances: InstanceRecord[];
  crashes: CrashRecord[];
  endings: [uid: string, epoch: number][];
};

const fileOf = (kind: 'instance' | 'crash', { actor, epoch }: Placed): string =>
  `${kind}-${actor.uid}-${epoch}.json`;
const thisBoot = (): string => readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
const lineOf = (value: unknown): string => `${JSON.stringify(value)}\n`;

/**
 * What the next process needs to go on under this one's lease. Each change is written before it is acted on.
 * The lease's file exists only while all the others are current, so after a write that failed, the next
 * process takes a new lease instead of trusting half a story.
 */
@Injectable()
export class Handover {
  /** What the last process left, if it can be relied on. */
  readonly inheritance: Inheritance | undefined;

  private lease: LeaseRecord | undefined;
  private readonly endings = new LRUCache<string, number>({ max: rememberedEndings });
  private endingLines = 0;
  private readonly unwritten = new Map<string, () => string>();
  private isBehind = false;

  constructor(
    private readonly config: WorkerConfig,
    background: Background,
  ) {
    mkdirSync(config.path('handover'), { recursive: true });
    this.inheritance = this.load();
    this.lease = this.inheritance?.lease;
    for (const [uid, epoch] of this.inheritance?.endings ?? []) this.endings.set(uid, epoch);
    this.endingLines = this.inheritance?.endings.length ?? 0;
    background.every('The handover', retryIntervalMs, async () => this.flush());
  }

  beginLease(id: string, address: string): void {
    this.endLease();
    this.lease = { id, address, boot: thisBoot() };
    this.rewriteEndings();
  }

  /** Nothing of an ended lease matters: its actors have crashed, and a start that names it is refused. */
  endLease(): void {
    this.lease = undefined;
    this.endings.clear();
    this.unwritten.clear();
    for (const name of [leaseFile, ...readdirSync(this.config.path('handover'))]) this.remove(name);
  }

  keepInstance(instance: Instance): void {
    this.write(fileOf('instance', instance), () => lineOf(recordOf(instance)));
  }

  forgetInstance(placed: Placed): void {
    this.remove(fileOf('instance', placed));
  }

  keepCrash(record: CrashRecord): void {
    this.write(fileOf('crash', record), () => lineOf(record));
  }

  forgetCrash(placed: Placed): void {
    this.remove(fileOf('crash', placed));
  }

  keepEnding(uid: string, epoch: number): void {
    if (!this.lease) return;
    this.endings.set(uid, epoch);
    try {
      if (!this.isBehind && ++this.endingLines <= 2 * rememberedEndings) {
        appendFileSync(this.pathOf(endingsFile), lineOf([uid, epoch]));
        return;
      }
    } catch {
      // Half a line may be there, which the rewrite replaces.
    }
    this.rewriteEndings();
  }

  private rewriteEndings(): void {
    this.endingLines = this.endings.size;
    this.write(endingsFile, () => [...this.endings.rentries()].map(lineOf).join(''));
  }

  private write(name: string, content: () => string): void {
    if (!this.lease) return;
    this.unwritten.set(name, content);
    this.flush();
  }

  private flush(): void {
    if (!this.lease) return;
    try {
      for (const [name, content] of this.unwritten) {
        this.replace(name, content());
        this.unwritten.delete(name);
      }
      if (!existsSync(this.pathOf(leaseFile)))
        this.replace(leaseFile, lineOf({ version: formatVersion, ...this.lease }));
      this.isBehind = false;
    } catch (err) {
      if (!this.isBehind)
        log.warn({ err }, `Until this passes, a restart would crash the worker's actors: ${messageOf(err)}`);
      this.isBehind = true;
      this.remove(leaseFile);
    }
  }

  private replace(name: string, content: string): void {
    writeFileSync(this.pathOf('partial'), content);
    renameSync(this.pathOf('partial'), this.pathOf(name));
  }

  private remove(name: string): void {
    this.unwritten.delete(name);
    rmSync(this.pathOf(name), { force: true });
  }

  private load(): Inheritance | undefined {
    if (!existsSync(this.pathOf(leaseFile))) return undefined;
    const read = (name: string): string => readFileSync(this.pathOf(name), 'utf8');
    const all = <Shape>(kind: string, schema: z.ZodType<Shape>): Shape[] =>
      readdirSync(this.config.path('handover'))
        .filter((name) => name.startsWith(`${kind}-`))
        .map((name) => schema.parse(JSON.parse(read(name))));
    try {
      const { version, ...rest } = JSON.parse(read(leaseFile));
      if (version > formatVersion) throw this.tooNew();
      const lease = leaseRecord.parse(rest);
      if (lease.boot !== thisBoot()) return undefined;
      const lines = read(endingsFile).split('\n').filter(Boolean);
      const endings = lines.map((line) => endingRecord.parse(JSON.parse(line)));
      return {
        lease,
        endings,
        instances: all('instance', instanceRecord),
        crashes: all('crash', crashRecord),
      };
    } catch (err) {
      if (hasReason(err, 'HANDOVER_TOO_NEW')) throw err;
      log.warn(
        { err },
        `${this.config.path('handover')} is damaged, so no sandbox is adopted: ${messageOf(err)}`,
      );
      return undefined;
    }
  }

  private tooNew(): TorporError {
    const directory = this.config.path('handover');
    return new TorporError({
      code: 'FAILED_PRECONDITION',
      reason: 'HANDOVER_TOO_NEW',
      message: `A newer Torpor wrote ${directory}. Run that version, or remove the directory, which crashes the actors that run here.`,
    });
  }

  private pathOf(name: string): string {
    return this.config.path('handover', name);
  }
}
