import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { backoff, pause } from '#concurrency';
import {
  type ActorEvent,
  actorKind,
  actors,
  type Guards,
  type Identity,
  identityOf,
  idlePolicyOf,
  present,
  type Ref,
  recordedError,
  refusalByLastWorker,
} from '#domain';
import { TorporError } from '#errors';
import { concernsCaller, Resources, type Target } from '#event-store';
import { type ActorRecord, ActorState, type SleepCause, WakeCause } from '#protocol';
import { Points } from '../timeline/points.js';
import { IdlePolicies } from './idle-policies.js';
import { type Measurement, measured, type OperationName } from './metrics.js';
import { Resumes } from './resumes.js';
import { Workflows } from './workflows.js';

type Beginning = (target: Target, measurement: Measurement) => Promise<ActorRecord>;
type Goal = { verb: actors.Verb & OperationName; via: ActorState; end: ActorState };
type Reached = { actor: ActorRecord; changed: boolean };

const goals = {
  resume: { verb: 'resume', via: ActorState.RESUMING, end: ActorState.RUNNING },
  suspend: { verb: 'suspend', via: ActorState.SUSPENDING, end: ActorState.SUSPENDED },
  pause: { verb: 'pause', via: ActorState.PAUSING, end: ActorState.PAUSED },
  revert: { verb: 'revert', via: ActorState.REVERTING, end: ActorState.SUSPENDED },
} as const satisfies Record<string, Goal>;

/** Refusals that say nothing about the next try: another worker may take it, or a command may insist. */
const passingReasons = ['WORKER_REFUSED', 'ACTOR_BUSY'];
const attemptLimit = 12;

/** Each verb records its intent, or joins the same one under way, and returns when that has ended. */
@Injectable()
export class Verbs {
  constructor(
    private readonly resources: Resources,
    private readonly workflows: Workflows,
    private readonly policies: IdlePolicies,
    private readonly resumes: Resumes,
    private readonly points: Points,
  ) {}

  resume(ref: Ref): Promise<Reached> {
    return this.awaken(ref, WakeCause.COMMAND);
  }

  async wake(identity: Identity): Promise<ActorRecord> {
    return (await this.awaken(identity, WakeCause.REQUEST)).actor;
  }

  /** If this process dies halfway, the actor is left asleep, and boots afresh at its next wake. */
  async restart(ref: Ref): Promise<ActorRecord> {
    const known = await this.resources.get(actorKind, ref);
    await this.resumes.checkNotHeld('restart', known);
    const actor = await this.begin(identityOf(known), actors.restart);
    const after = actor.operation ? await this.workflows.finish(actor) : actor;
    const failure = actor.operation && actors.failureOf(after, actor.operation.id);
    if (failure) throw recordedError(failure);
    // Its worker was lost meanwhile, and with it the request.
    if (after?.state === ActorState.CRASHED) throw actors.wrongState('restart', after);
    return (await this.awaken(identityOf(known), known.keptAwake ? WakeCause.COMMAND : WakeCause.RESTART))
      .actor;
  }

  async suspend(ref: Ref): Promise<ActorRecord> {
    const { actor } = await this.pursue(goals.suspend, ref, (target) => this.begin(target, actors.suspend));
    // Or the version that the caller is told would be out of date a moment later.
    const filed = await this.points.file(actor);
    return filed.state === actor.state ? filed : actor;
  }

  async pause(ref: Ref): Promise<ActorRecord> {
    return (await this.pursue(goals.pause, ref, (target) => this.begin(target, actors.pause))).actor;
  }

  async revert(ref: Ref): Promise<ActorRecord> {
    return (await this.pursue(goals.revert, ref, (target) => this.begin(target, actors.revert))).actor;
  }

  delete(ref: Ref, options: { anyState: boolean; guards?: Guards }): Promise<ActorRecord> {
    return measured('delete', async (measurement) => {
      measurement.actor = await this.begin(ref, (actor, command) =>
        actors.deleteActor(actor, { ...command, ...options }),
      );
      await this.workflows.finish(measurement.actor);
      // The actor is gone either way, and a consumer sees to what this leaves.
      if (measurement.actor.timeline?.count)
        await this.points.tidy(identityOf(measurement.actor)).catch(() => {});
      return measurement.actor;
    });
  }

  /** Also waits out an operation that is in the way, so that a caller that asks again makes progress. */
  async sleep(
    identity: Identity,
    request: { epoch: number; cause: SleepCause; awakeMs?: number },
  ): Promise<void> {
    const known = await this.resources.find(actorKind, identity);
    if (!known || !concernsCaller(known)) return;
    const basis = await this.policies.basisOf(known);
    const operationId = randomUUID();
    const actor = await this.resources.changeIfPresent(actorKind, identity, (current) =>
      concernsCaller(current)
        ? actors.sleep(current, { ...request, operationId, policy: idlePolicyOf(current, ...basis) })
        : [],
    );
    if (!actor?.operation) return;
    await measured('suspend', (measurement) => {
      if (actor.operation?.id === operationId) measurement.actor = actor;
      return this.workflows.finish(actor);
    });
  }

  private pursue(goal: Goal, target: Target, begin: Beginning): Promise<Reached> {
    return measured(goal.verb, (measurement) => this.keepTrying(goal, target, begin, measurement));
  }

  private async keepTrying(
    goal: Goal,
    first: Target,
    begin: Beginning,
    measurement: Measurement,
  ): Promise<Reached> {
    let target = first;
    let obstacle: TorporError | undefined;
    for (let attempt = 0; attempt < attemptLimit; attempt++) {
      const actor = await begin(target, measurement);
      // From here on, an actor that takes over the name is not the one that the caller meant.
      target = identityOf(actor);
      if (actor.state === goal.end) return { actor, changed: attempt > 0 };
      if (!actor.operation) continue;
      measurement.actor = actor;

      const after = await this.workflows.finish(actor);
      if (!after || after.state === ActorState.DELETING)
        throw interrupted(goal.verb, actor, 'it was deleted meanwhile');
      if (actor.state !== goal.via) continue;
      if (after.state === ActorState.CRASHED) throw actors.wrongState(goal.verb, after);
      if (after.outcome?.operationId !== actor.operation.id) continue;
      if (!after.outcome.failure) return { actor: after, changed: true };

      obstacle = recordedError(after.outcome.failure);
      const anotherWorkerMay = goal === goals.resume && refusalByLastWorker(after);
      if (!passingReasons.includes(obstacle.reason) && !anotherWorkerMay) throw obstacle;
      await pause(backoff(attempt, 20, 500));
    }
    throw (
      obstacle ??
      interrupted(
        goal.verb,
        await this.resources.get(actorKind, target),
        'other operations kept coming first',
      )
    );
  }

  private async begin(
    target: Target,
    decide: (actor: ActorRecord, command: { operationId: string }) => ActorEvent[],
  ): Promise<ActorRecord> {
    const command = { operationId: randomUUID() };
    return present((await this.resources.change(actorKind, target, (actor) => decide(actor, command))).after);
  }

  awaken(target: Target, cause: WakeCause): Promise<Reached> {
    const unfitWorkers: string[] = [];
    let firstEpoch: number | undefined;
    return this.pursue(goals.resume, target, async (current, measurement) => {
      const known = await this.resources.get(actorKind, current);
      if (actors.isAsleep(known)) measurement.actor = known;
      // An earlier call's refusal does not count, since that worker may have mended.
      firstEpoch ??= known.epoch;
      if (known.epoch > firstEpoch && refusalByLastWorker(known)) unfitWorkers.push(known.lastWorker);
      return this.resumes.begin(known, cause, unfitWorkers);
    });
  }
}

export const interrupted = (verb: actors.Verb, actor: ActorRecord, why: string): TorporError =>
  new TorporError({
    code: 'ABORTED',
    reason: 'INTERRUPTED',
    message: `${actors.cannot(verb, actor)}: ${why}.`,
  });
