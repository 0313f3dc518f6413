import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { Injectable } from '@nestjs/common';
import { formatRef, present } from '#domain';
import { type Failure, messageOf } from '#errors';
import { removeTree } from '#file-trees';
import { type CaptureRequest, SnapshotContentScope } from '#protocol';
import { loggerFor, traced } from '#telemetry';
import { Captures } from '../storage/captures.js';
import { checkpointTree } from '../storage/saved-state.js';
import { shortRequestMs } from './activity.js';
import type { Instance, Verdict } from './instance.js';
import { Instances } from './instances.js';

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
  constructor(
    private readonly instances: Instances,
    private readonly captures: Captures,
  ) {}

  async capture(request: CaptureRequest): Promise<Verdict> {
    const { uid } = present(request.actor);
    const instance = this.instances.find(uid, request.epoch);
    if (instance) return instance.once(request.captureId, () => this.captureOnce(instance, request));
    const scope = this.captures.scopeOf(request.captureId);
    if (scope) return { scope };
    const { crash } = await this.instances.terminate(uid, request.epoch, sandboxGone);
    return crash ? { crash } : sandboxGone;
  }

  /** Closes admission, drains, saves, and destroys the sandbox only when the capture is synced. */
  private async captureOnce(instance: Instance, request: CaptureRequest): Promise<Verdict> {
    const { actor, epoch, signal } = instance;
    if (instance.phase === 'running') {
      instance.phase = 'capturing';
      const refusal = await this.drainAndSave(instance, request);
      if (refusal && !signal.aborted) {
        instance.phase = 'running';
        return { refusal };
      }
    } else if (instance.phase !== 'ending') {
      return { refusal: busy };
    }
    const { crash } = await this.instances.terminate(actor.uid, epoch);
    if (crash) return { crash };
    const scope = this.captures.scopeOf(request.captureId);
    return scope ? { scope } : sandboxGone;
  }

  private async drainAndSave(instance: Instance, request: CaptureRequest): Promise<Failure | undefined> {
    const drained = await instance.activity.drain(request.spareRequests ? shortRequestMs : drainLimitMs);
    if (instance.signal.aborted || (!drained && request.spareRequests)) return busy;
    try {
      await instance.activity.dismissAll();
      await instance.occupy(traced('capture', () => this.save(instance, request)));
      return undefined;
    } catch (err) {
      const message = `The actor ${formatRef(instance.actor)} could not be saved, and runs on: ${messageOf(err)}`;
      if (!instance.signal.aborted) {
        log.warn({ err, actor: instance.actor }, message);
        await removeTree(join(instance.directory, checkpointTree)).catch(() => {});
        // A thaw that fails is tried again by the next request.
        await instance.rouse().catch(() => {});
      }
      return { code: 'FAILED_PRECONDITION', reason: 'CAPTURE_FAILED', message };
    }
  }

  private async save(instance: Instance, request: CaptureRequest): Promise<void> {
    const { actor, epoch, directory } = instance;
    const scope = await this.standStill(instance, request);
    await this.captures.keep(directory, {
      id: request.captureId,
      actor,
      epoch,
      scope,
      provenance: present(instance.provenance),
    });
  }

  /** Freezes the actor, with a checkpoint if its memory is wanted. Gives the scope that is thus ready to be kept. */
  private async standStill(
    instance: Instance,
    { scope, lastChance }: CaptureRequest,
  ): Promise<SnapshotContentScope> {
    if (scope === SnapshotContentScope.FULL) {
      const checkpoint = join(instance.directory, checkpointTree);
      try {
        await mkdir(checkpoint);
        await instance.checkpoint(checkpoint);
        return scope;
      } catch (err) {
        if (!lastChance || instance.signal.aborted) throw err;
        log.error(
          { err },
          `${formatRef(instance.actor)} loses its memory, and keeps its durable directories: ${messageOf(err)}`,
        );
        await removeTree(checkpoint);
      }
    }
    await instance.setFrozen(true);
    return SnapshotContentScope.DATA;
  }
}
