import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { backoff, pause } from '#concurrency';
import { actorKind, actors, atespaceKind, globalRef, identityOf, present, recordedError } from '#domain';
import { Resources } from '#event-store';
import { Background } from '#messaging';
import { type ActorRecord, ActorState, type PointRecord } from '#protocol';
import { Quotas } from '#quotas';
import { Checkpoints } from '../lifecycle/checkpoints.js';
import { Limits } from '../lifecycle/limits.js';
import { interrupted } from '../lifecycle/verbs.js';
import { Workflows } from '../lifecycle/workflows.js';
import { Points } from './points.js';

/** After this long, another's checkpoint is taken for one whose process died. It doubles each time. */
const firstPatienceMs = 15_000;

/** Keeps the present state of an actor as a point, whatever the actor is doing. */
@Injectable()
export class PresentStates {
  constructor(
    private readonly resources: Resources,
    private readonly workflows: Workflows,
    private readonly checkpoints: Checkpoints,
    private readonly points: Points,
    private readonly quotas: Quotas,
    private readonly limits: Limits,
    private readonly background: Background,
  ) {}

  /** Callers that come while one snapshot is being made share the next. */
  async keep(verb: actors.Verb, first: ActorRecord, wanted: actors.PointCommand): Promise<PointRecord> {
    actors.checkMayBeKept(verb, first);
    await this.checkQuota(first);
    const deadline = performance.now() + this.limits.stepMs;
    const patience = new Patience();
    for (let attempt = 0; performance.now() < deadline; attempt++) {
      const actor = await this.points.file(await this.resources.get(actorKind, identityOf(first)));
      actors.checkMayBeKept(verb, actor);
      let keeper: ActorRecord | undefined;
      if (actor.operation) await this.workflows.finish(actor);
      else if (actor.state === ActorState.PAUSED) await this.storeCapture(actor);
      else if (actors.isSavedSince(actor, first)) keeper = await this.keepLast(first, wanted);
      else if (!patience.waitsFor(actor.checkpointId)) keeper = await this.checkpoint(actor, wanted);
      if (keeper) return this.points.get(keeper, actors.basePointOf(keeper));
      await pause(backoff(attempt, 10, 200), this.background.signal);
    }
    throw interrupted(verb, first, 'other operations kept coming first');
  }

  private async checkQuota(actor: ActorRecord): Promise<void> {
    const atespace = await this.resources.get(atespaceKind, globalRef(identityOf(actor).atespace));
    const refusal = await this.quotas.refusalOfData(atespace);
    if (refusal) throw refusal;
  }

  private async storeCapture(paused: ActorRecord): Promise<void> {
    const operationId = randomUUID();
    const actor = await this.resources.changeIfPresent(actorKind, identityOf(paused), (current) =>
      current.state === ActorState.PAUSED ? actors.suspend(current, { operationId }) : [],
    );
    if (actor?.operation) throwFailureOf(operationId, await this.workflows.finish(actor));
  }

  private async keepLast(first: ActorRecord, wanted: actors.PointCommand): Promise<ActorRecord | undefined> {
    const { after, events } = await this.resources.change(actorKind, identityOf(first), (current) =>
      actors.isSavedSince(current, first) && actors.hasRoomForPoint(current)
        ? actors.keepPoint(current, wanted)
        : [],
    );
    return events.length > 0 ? present(after) : undefined;
  }

  private async checkpoint(
    actor: ActorRecord,
    wanted: actors.PointCommand,
  ): Promise<ActorRecord | undefined> {
    const snapshotId = randomUUID();
    const after = await this.checkpoints.attempt(identityOf(actor), {
      snapshotId,
      epoch: actor.epoch,
      spareRequests: false,
      replaces: actor.checkpointId,
      wanted,
    });
    throwFailureOf(snapshotId, after);
    return after?.snapshot?.id === snapshotId ? after : undefined;
  }
}

/** A worker is busy with an actor whose suspend is about to be recorded, and the next try finds that. */
function throwFailureOf(operationId: string, actor: ActorRecord | undefined): void {
  const failure = actors.failureOf(actor, operationId);
  if (failure && failure.reason !== 'ACTOR_BUSY') throw recordedError(failure);
}

/** How long one caller waits for the checkpoints of others. */
class Patience {
  private checkpointId = '';
  private until = 0;
  private lengthMs = firstPatienceMs;

  waitsFor(checkpointId: string): boolean {
    if (!checkpointId) return false;
    if (checkpointId !== this.checkpointId) {
      [this.checkpointId, this.until] = [checkpointId, performance.now() + this.lengthMs];
      this.lengthMs *= 2;
    }
    return performance.now() < this.until;
  }
}
