import { join } from 'node:path';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { backoff, pause } from '#concurrency';
import { diskLimitReason, formatRef, present } from '#domain';
import { messageOf } from '#errors';
import { measureTree, type TreeSize } from '#file-trees';
import { Background, Bus } from '#messaging';
import { LifecycleService, SleepCause } from '#protocol';
import { loggerFor } from '#telemetry';
import type { Crash, Instance } from '../instances/instance.js';
import { Instances } from '../instances/instances.js';
import {
  type Allowance,
  crowdingOf,
  type DiskUse,
  excessOf,
  graceBytes,
  mostEntries,
  roomForFiles,
  roomForMemory,
  weightOf,
} from '../storage/disk-limit.js';
import { DiskSpace } from '../storage/disk-space.js';
import { volumesTree } from '../storage/saved-state.js';
import { excessOfVolumes, measureVolumes, roomIn, together, type VolumeUse } from '../volumes/capacity.js';
import { WorkerConfig } from '../worker-config.js';

type Use = DiskUse & { volumes: VolumeUse[] };

type Look = {
  use: Use;
  /** Of the worker's disk, before the look. */
  freeBytes: number;
  /** It stood still all through the look and has since, so there is nothing new to see. */
  isCurrent: boolean;
  nextAt: number;
};

const log = loggerFor('worker');
const tickMs = 100;
const shortestRestMs = 500;
/** So that an actor with many files takes a tenth of the worker's time, unless the disk is filling. */
const restPerLook = 10;
const leastMarginBytes = 8 * 1024 * 1024;

/** Stops each actor that takes more of the disk than it may, and has it saved. */
@Injectable()
export class DiskWatch implements OnApplicationBootstrap {
  private readonly looks = new WeakMap<Instance, Look>();
  private readonly underWay = new WeakSet<Instance>();

  constructor(
    private readonly instances: Instances,
    private readonly disk: DiskSpace,
    private readonly config: WorkerConfig,
    private readonly background: Background,
    private readonly bus: Bus,
  ) {}

  onApplicationBootstrap(): void {
    this.background.every('The disk watch', tickMs, async () => {
      const live = this.instances.all().filter(({ sandbox, phase }) => sandbox && phase !== 'ending');
      if (live.length === 0) return;
      const freeBytes = await this.disk.freeBytes();
      for (const instance of live) {
        if (this.underWay.has(instance) || !this.isDue(instance, freeBytes)) continue;
        this.underWay.add(instance);
        void this.check(instance, freeBytes)
          .catch((err: unknown) => this.complain(instance, err))
          .finally(() => this.underWay.delete(instance));
      }
    });
  }

  private isDue(instance: Instance, freeBytes: number): boolean {
    const last = this.looks.get(instance);
    if (!last) return true;
    last.isCurrent &&= standsStill(instance);
    if (!last.isCurrent && performance.now() >= last.nextAt) return true;
    // Whoever wrote it, so much could have taken this actor past its limit, or the disk near its end.
    const margin = Math.min(
      roomForFiles(last.use, this.allowanceOf(instance)),
      ...last.use.volumes.map(roomIn),
      freeBytes / 4,
    );
    return last.freeBytes - freeBytes > Math.max(leastMarginBytes, margin);
  }

  private async check(instance: Instance, freeBytes: number): Promise<void> {
    const [startedAt, stoodStill] = [performance.now(), standsStill(instance)];
    const before = this.looks.get(instance)?.use;
    const use = await this.measure(instance);
    const now = performance.now();
    const nextAt = now + Math.max(shortestRestMs, restPerLook * (now - startedAt));
    this.looks.set(instance, { use, freeBytes, nextAt, isCurrent: stoodStill && standsStill(instance) });

    if (instance.diskStop) {
      // A capture lets the sandbox run until its relays are quiet, which a program can drag out.
      if (weightOf(allFiles(use)) > instance.diskStop.weight + graceBytes)
        await this.instances.crash(
          instance,
          crashFor(`It wrote on while it was being saved. ${instance.diskStop.excess}`),
        );
      return;
    }
    const allowance = this.allowanceOf(instance);
    const isGrowing = allFiles(use).bytes > allFiles(before ?? use).bytes;
    const excess =
      excessOf(use, allowance) ??
      excessOfVolumes(use.volumes) ??
      (isGrowing ? await this.crowding(use, allowance) : undefined);
    if (!excess || instance.signal.aborted) return;
    if (instance.phase === 'starting') {
      // It has served nothing, so nothing is lost with it.
      await this.instances.terminate(instance.actor.uid, instance.epoch, { crash: crashFor(excess) });
      return;
    }
    const stop = {
      excess,
      weight: weightOf(allFiles(use)),
      keepsMemory: roomForMemory(use, allowance) > -graceBytes,
    };
    // If the freeze fails, the capture tries again.
    const frozen = instance.stopForDisk(stop).catch(() => {});
    void frozen.then(() => this.haveSaved(instance)).catch(() => {});
  }

  private async measure(instance: Instance): Promise<Use> {
    const { directory, sandbox, signal } = instance;
    const named = await measureTree(
      join(directory, volumesTree),
      mostEntries(this.allowanceOf(instance).maxDisk),
      signal,
    );
    const { memoryBytes, bytes, files } = await present(sandbox).heldSpace();
    const volumes = await measureVolumes(instance.volumes, signal);
    return { memoryBytes, files: together([named, { bytes, entries: files }]), volumes };
  }

  private async crowding(use: Use, allowance: Allowance): Promise<string | undefined> {
    const freeBytes = await this.disk.keepHeadroom();
    if (freeBytes >= this.config.headroomBytes) return undefined;
    const initial = together([allowance.initial, ...use.volumes.map(({ volume }) => volume.initial)]);
    return crowdingOf({ files: allFiles(use) }, { initial }, freeBytes);
  }

  private allowanceOf({ policy, booking, initialFiles }: Instance): Allowance {
    return {
      maxDisk: this.config.maxDiskFor(policy),
      bookedMemory: booking.memoryBytes,
      initial: initialFiles,
    };
  }

  /** It stays frozen for as long as the control plane is out of reach. */
  private async haveSaved({ actor, epoch, signal }: Instance): Promise<void> {
    const request = { actor, epoch, cause: SleepCause.DISK_LIMIT };
    const ended = AbortSignal.any([signal, this.background.signal]);
    for (let attempt = 0; ; attempt++) {
      await this.bus.call(LifecycleService.method.sleep, request, { signal: ended }).catch(() => {});
      await pause(backoff(attempt, 100, 10_000), ended);
    }
  }

  private async complain({ actor, signal }: Instance, err: unknown): Promise<void> {
    if (signal.aborted) return;
    log.warn({ err, actor }, `The disk use of ${formatRef(actor)} could not be measured: ${messageOf(err)}`);
    await pause(10_000, signal).catch(() => {});
  }
}

const allFiles = ({ files, volumes }: Use): TreeSize =>
  together([files, ...volumes.map((each) => each.files)]);

const crashFor = (message: string): Crash => ({ reason: diskLimitReason, message });

/** One that was thawed and frozen again between two ticks has had a request. */
const standsStill = ({ frozen, phase, activity }: Instance): boolean =>
  frozen && phase === 'running' && activity.idleMs > 2 * tickMs;
