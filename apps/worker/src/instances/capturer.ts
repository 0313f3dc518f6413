import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { Injectable } from '@nestjs/common';
import pLimit, { type Limit } from 'p-limit';
import { diskLimitReason, formatRef, present } from '#domain';
import { type Failure, hasReason, messageOf } from '#errors';
import { copyTree, removeTree } from '#file-trees';
import { type CaptureRequest, SnapshotContentScope } from '#protocol';
import { loggerFor, traced } from '#telemetry';
import { Sleepers } from '../connections/sleepers.js';
import { Captures } from '../storage/captures.js';
import { DiskSpace } from '../storage/disk-space.js';
import { checkpointTree, stagingTree, volumesTree } from '../storage/saved-state.js';
import { Volumes } from '../volumes/volumes.js';
import { shortRequestMs } from './activity.js';
import type { Instance, Verdict } from './instance.js';
import { epochEnded, Instances } from './instances.js';

type Content = {
  scope: SnapshotContentScope;
  memoryFailure?: string;
  keepsConnections?: boolean;
  keepsOutbound?: boolean;
};

const { FULL, DATA } = SnapshotContentScope;
const log = loggerFor('worker');

/** How long a commanded suspend waits for requests in flight before it cuts them. */
const drainLimitMs = 10_000;

const sandboxGone: Verdict = {
  crash: { reason: 'WORKER_LOST', message: 'Its worker no longer has its sandbox.' },
};
const busy: Failure = {
  code: 'ABORTED',
  reason: 'ACTOR_BUSY',
  message: 'The actor is still serving a request.',
};

/** Saves running actors to this worker's disk. */
@Injectable()
export class Capturer {
  /** A suspend waits for a checkpoint that is under way. */
  private readonly turns = new WeakMap<Instance, Limit>();

  constructor(
    private readonly instances: Instances,
    private readonly captures: Captures,
    private readonly disk: DiskSpace,
    private readonly sleepers: Sleepers,
    private readonly external: Volumes,
  ) {}

  async capture(request: CaptureRequest): Promise<Verdict> {
    const { uid } = present(request.actor);
    const instance = this.instances.find(uid, request.epoch);
    if (instance) {
      const inTurn = this.turns.get(instance) ?? pLimit(1);
      this.turns.set(instance, inTurn);
      return instance.once(request.captureId, () =>
        inTurn(() =>
          request.keepRunning ? this.checkpoint(instance, request) : this.takeOff(instance, request),
        ),
      );
    }
    if (request.keepRunning) return epochEnded;
    const content = this.captures.contentOf(request.captureId);
    if (content) return content;
    const { crash } = await this.instances.terminate(uid, request.epoch, sandboxGone);
    return crash ? { crash } : sandboxGone;
  }

  /** Destroys the sandbox only when the capture is synced, or when there will be no other chance. */
  private async takeOff(instance: Instance, request: CaptureRequest): Promise<Verdict> {
    let ending: Verdict | undefined;
    if (instance.phase === 'running') {
      const refusal = await this.whileClosed(instance, request, () => this.saveOrSalvage(instance, request));
      if (refusal && !instance.signal.aborted) {
        if (refusal === busy || !request.lastChance) return this.runOn(instance, refusal, request);
        const { diskStop } = instance;
        const message = diskStop ? `${diskStop.excess} ${refusal.message}` : refusal.message;
        ending = { crash: { reason: diskStop ? diskLimitReason : refusal.reason, message } };
      }
    } else if (instance.phase !== 'ending') {
      return { refusal: busy };
    }
    const { crash } = await this.instances.terminate(instance.actor.uid, instance.epoch, ending);
    return this.captures.contentOf(request.captureId) ?? (crash ? { crash } : sandboxGone);
  }

  private async saveOrSalvage(instance: Instance, request: CaptureRequest): Promise<void> {
    const { directory } = instance;
    const save = (content: Content): Promise<void> =>
      this.withRoom(instance, async () => {
        await this.standStill(instance, content.scope, directory);
        await this.external.flushAll(instance);
        await this.keep(instance, request, directory, content);
      });
    try {
      await save({ scope: request.scope, ...instance.connections.summary });
      this.sleepers.hold(instance, request.captureId);
    } catch (error) {
      if (!request.salvage || request.scope !== FULL || instance.signal.aborted) throw error;
      await this.removeLeftovers(instance);
      await save({ scope: DATA, memoryFailure: messageOf(error) });
    }
  }

  /** The actor stands still only until its state is copied, and not while that is synced. */
  private async checkpoint(instance: Instance, request: CaptureRequest): Promise<Verdict> {
    if (instance.phase !== 'running' || instance.diskStop) return { refusal: busy };
    const staging = join(instance.directory, stagingTree);
    const volumes = join(instance.directory, volumesTree);
    const wasFrozen = instance.frozen;
    const save = async (): Promise<void> => {
      await mkdir(staging);
      await this.standStill(instance, request.scope, staging);
      if (existsSync(volumes))
        await copyTree(volumes, join(staging, volumesTree), instance.signal, this.disk.meter());
      await this.external.flushAll(instance, request.captureId);
      await instance.setFrozen(wasFrozen);
      instance.signal.throwIfAborted();
      instance.phase = 'running';
      await this.keep(instance, request, staging, { scope: request.scope });
    };
    const refusal = await this.whileClosed(instance, request, () => this.withRoom(instance, save));
    // Nobody else reports the crash of a checkpoint that ran out of time.
    if (instance.signal.aborted) return this.instances.terminate(instance.actor.uid, instance.epoch);
    return refusal ? this.runOn(instance, refusal, request) : { scope: request.scope };
  }

  /** Closes admission and drains, then saves. Gives the reason if nothing was saved. */
  private async whileClosed(
    instance: Instance,
    request: CaptureRequest,
    save: () => Promise<void>,
  ): Promise<Failure | undefined> {
    const { spareRequests } = request;
    const { activity, connections } = instance;
    instance.phase = 'capturing';
    instance.isBeingCheckpointed = request.keepRunning;
    connections.prepareFor(request);
    // One that has been stopped will answer nothing more.
    const waitMs = instance.diskStop ? 0 : drainLimitMs;
    try {
      const drained = await activity.drain(spareRequests ? shortRequestMs : waitMs, {
        runsOn: request.keepRunning,
      });
      if (instance.signal.aborted || (!drained && spareRequests)) return busy;
      await activity.dismissAll();
      await connections.setAside(request.captureId);
      if (spareRequests && connections.areDisturbed) return busy;
      // Those that were quiet until the others ended.
      await activity.dismissAll();
      await instance.occupy(traced('capture', save));
      return undefined;
    } catch (err) {
      const message = `The actor ${formatRef(instance.actor)} could not be saved: ${messageOf(err)}`;
      if (!instance.signal.aborted) log.warn({ err, actor: instance.actor }, message);
      return { code: 'FAILED_PRECONDITION', reason: 'CAPTURE_FAILED', message };
    } finally {
      instance.isBeingCheckpointed = false;
      connections.goOn();
    }
  }

  /** A full disk costs the worker its caches, and the save gets a second try. */
  private async withRoom(instance: Instance, save: () => Promise<void>): Promise<void> {
    const attempt = (): Promise<void> =>
      save().catch(async (error: unknown) => Promise.reject(await this.disk.explain(error)));
    try {
      await attempt();
    } catch (error) {
      if (!hasReason(error, 'DISK_FULL') || instance.phase !== 'capturing') throw error;
      await this.removeLeftovers(instance);
      await attempt();
    }
  }

  private async runOn(
    instance: Instance,
    refusal: Failure,
    { keepRunning }: CaptureRequest,
  ): Promise<Verdict> {
    if (refusal !== busy) {
      await this.removeLeftovers(instance).catch(() => {});
      // Checkpoints that keep failing must not keep an idle actor awake.
      if (!keepRunning) instance.activity.touch();
      // A thaw that fails is tried again by the next request.
      await instance.setFrozen(false).catch(() => {});
    }
    if (!instance.signal.aborted) instance.phase = 'running';
    return { refusal };
  }

  private keep(
    { actor, epoch, provenance, diskStop }: Instance,
    { captureId, storesMemory }: CaptureRequest,
    directory: string,
    content: Content,
  ): Promise<void> {
    return this.captures.keep(
      directory,
      {
        id: captureId,
        actor,
        epoch,
        provenance: present(provenance),
        diskExcess: diskStop?.excess,
        ...content,
      },
      storesMemory && content.scope === FULL,
    );
  }

  /** Freezes the actor, with a checkpoint in the directory if its memory is wanted. */
  private async standStill(
    instance: Instance,
    scope: SnapshotContentScope,
    directory: string,
  ): Promise<void> {
    if (scope !== FULL) return instance.setFrozen(true);
    if (instance.diskStop?.keepsMemory === false) throw new Error('it is too far past its maxDisk');
    await mkdir(join(directory, checkpointTree));
    await instance.checkpoint(join(directory, checkpointTree));
  }

  private async removeLeftovers({ directory }: Instance): Promise<void> {
    for (const tree of [checkpointTree, stagingTree]) await removeTree(join(directory, tree));
  }
}
