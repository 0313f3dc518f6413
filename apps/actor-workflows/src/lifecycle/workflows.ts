import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { backoff, pause, SingleFlight } from '#concurrency';
import { actorKind, actors, concernsStack, describe, identityOf, present } from '#domain';
import { messageOf, TorporError } from '#errors';
import { Reactions, Resources } from '#event-store';
import { Background, Bus } from '#messaging';
import { type ActorRecord, ActorState, StackWorkService } from '#protocol';
import { traced } from '#telemetry';
import { Points } from '../timeline/points.js';
import { Departures } from './departures.js';
import { IdlePolicies } from './idle-policies.js';
import { Obstacles } from './obstacles.js';
import { Outcomes } from './outcomes.js';
import { Steps } from './steps.js';
import { WorkerLosses } from './worker-losses.js';

/** About half a minute, which outlasts the lease of a worker that has died. */
const attemptLimit = 20;

/** Sees recorded intents through to their outcomes. */
@Injectable()
export class Workflows implements OnApplicationBootstrap {
  private readonly flights = new SingleFlight<ActorRecord | undefined>();

  constructor(
    private readonly resources: Resources,
    private readonly outcomes: Outcomes,
    private readonly reactions: Reactions,
    private readonly background: Background,
    private readonly steps: Steps,
    private readonly losses: WorkerLosses,
    private readonly policies: IdlePolicies,
    private readonly obstacles: Obstacles,
    private readonly points: Points,
    private readonly departures: Departures,
    private readonly bus: Bus,
  ) {}

  /** An intent stays unacknowledged until its work ends, so the work outlives its caller and this process. */
  onApplicationBootstrap(): void {
    this.reactions.add({
      name: 'finish-actor-operations',
      kind: actorKind,
      when: (commit) =>
        !commit.state ||
        commit.events.some((event) => 'operationId' in event) ||
        actors.leavesPoints(commit) ||
        concernsStack(commit),
      run: async ({ ref, uid, state, events }) => {
        const current = await this.resources.find(actorKind, { ...ref, uid });
        const isUnderWay = current?.operation && current.operation.id === state?.operation?.id;
        const after = isUnderWay ? await this.finish(current) : current;
        if (state?.state === ActorState.RESUMING && after?.state === ActorState.RUNNING)
          await this.followUp(after);
        if (actors.leavesPoints({ state, events })) await this.points.tidy({ ...ref, uid });
        if (!state) await this.departures.cleanUpAfter({ ...ref, uid });
        if (concernsStack({ state, events }))
          await this.bus.call(
            StackWorkService.method.noteMemberChange,
            { member: ref, stack: state?.stack },
            { signal: this.background.signal },
          );
      },
    });
  }

  /** Gives the actor once its present operation has ended, or undefined if it is gone by then. */
  finish(actor: ActorRecord): Promise<ActorRecord | undefined> {
    return this.flights.run(present(actor.operation).id, () =>
      traced(`workflow ${ActorState[actor.state]}`, () => this.drive(actor)),
    );
  }

  private async drive(first: ActorRecord): Promise<ActorRecord | undefined> {
    const identity = identityOf(first);
    const operationId = present(first.operation).id;
    let actor: ActorRecord | undefined = first;
    for (let attempt = 0; actor?.operation?.id === operationId; attempt++) {
      try {
        const seen: ActorRecord = actor;
        const outcome = await this.steps.run(seen);
        const context = await this.points.contextOf(seen);
        actor = await this.outcomes.record(identity, (current) =>
          actors.withTimeline(current, actors.conclude(current, seen, outcome), context),
        );
      } catch (error) {
        this.obstacles.announce(actor ?? first, messageOf(error));
        if (attempt + 1 >= attemptLimit) throw stillUnderWay(first, error);
        await pause(backoff(attempt, 100, 2000), this.background.signal);
        actor = await this.losses.reloadAndCheckLease(identity);
      }
    }
    return actor;
  }

  /** What was announced while the actor was starting did not find it running, so it is looked up now. */
  private async followUp(running: ActorRecord): Promise<void> {
    await this.policies.push(await this.losses.checkLease(running));
  }
}

const stillUnderWay = (actor: ActorRecord, cause: unknown): TorporError =>
  new TorporError({
    code: 'UNAVAILABLE',
    reason: 'OPERATION_DELAYED',
    message:
      `The ${describe(actorKind, identityOf(actor))} is still ${ActorState[actor.state]}, and Torpor keeps trying ` +
      `in the background. The obstacle: ${messageOf(cause)}`,
    cause,
  });
