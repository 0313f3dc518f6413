import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { backoff, pause } from '#concurrency';
import {
  actorKind,
  actors,
  actorView,
  formatRef,
  identityOf,
  present,
  recordedError,
  recordFailure,
} from '#domain';
import { TorporError } from '#errors';
import { Resources, type Target } from '#event-store';
import { currentPrincipal, type Reply } from '#messaging';
import * as pb from '#protocol';
import { type ActorRecord, ActorState, WakeCause } from '#protocol';
import { interrupted, Verbs } from '../lifecycle/verbs.js';
import { Workflows } from '../lifecycle/workflows.js';
import { Points } from './points.js';

type Request = Pick<pb.RewindActorRequest, 'point' | 'note' | 'requestId'> &
  Pick<actors.RewindCommand, 'undoesUpgrade'>;
type Response = Reply<typeof pb.TimelineService.method.rewindActor>;

/** `before` is the actor as this call's own intent found it. */
type Rewound = { before?: ActorRecord; after: ActorRecord };

const attemptLimit = 12;

@Injectable()
export class Rewinds {
  constructor(
    private readonly resources: Resources,
    private readonly workflows: Workflows,
    private readonly verbs: Verbs,
    private readonly points: Points,
  ) {}

  /** If this process dies, another ends the rewind, and leaves the actor asleep. */
  async rewind(target: Target, request: Request): Promise<Response> {
    const requestId = request.requestId || randomUUID();
    const known = await this.resources.get(actorKind, target);
    const { before, after } = actors.hasRewound(known, requestId)
      ? { before: undefined, after: known }
      : await this.pursue(known, { ...request, requestId });
    const { point, undoPoint } = present(after.timeline?.lastRewind);
    const asleep = await this.points.file(after);
    if (before?.state !== ActorState.RUNNING) return { actor: actorView(asleep), point, undoPoint };
    try {
      const cause = before.keptAwake ? WakeCause.COMMAND : WakeCause.REWIND;
      return {
        actor: actorView((await this.verbs.awaken(identityOf(after), cause)).actor),
        point,
        undoPoint,
      };
    } catch (error) {
      if (!(error instanceof TorporError)) throw error;
      const actor = (await this.resources.find(actorKind, identityOf(after))) ?? asleep;
      return { actor: actorView(actor), point, undoPoint, wakeFailure: recordFailure(error) };
    }
  }

  private async pursue(known: ActorRecord, request: Request): Promise<Rewound> {
    const { point, note, requestId, undoesUpgrade } = request;
    const target = await this.points.get(known, point);
    const principal = currentPrincipal();
    let before: ActorRecord | undefined;
    for (let attempt = 0; attempt < attemptLimit; attempt++) {
      const command = { operationId: randomUUID(), target, note, requestId, undoesUpgrade, principal };
      const change = await this.resources.change(actorKind, identityOf(known), (current) =>
        actors.rewind(current, command),
      );
      if (change.events.length > 0) before = change.before;
      const actor = present(change.after);
      const after = actor.operation ? await this.workflows.finish(actor) : actor;
      if (!after) throw interrupted('rewind', known, 'it was deleted meanwhile');
      if (actors.hasRewound(after, requestId)) return { before, after };
      const failure = actors.failureOf(after, command.operationId);
      if (failure && failure.reason !== 'ACTOR_BUSY') throw refusalFor(after, failure);
      await pause(backoff(attempt, 10, 500));
    }
    throw interrupted('rewind', known, 'other operations kept coming first');
  }
}

function refusalFor(actor: ActorRecord, failure: pb.OperationFailure): TorporError {
  if (failure.reason === 'POINT_COLLECTED') return recordedError(failure);
  const message =
    `${actors.cannot('rewind', actor)}: its present state must be saved first. ${failure.message} ` +
    `To give that state up, run \`torpor revert actor ${formatRef(identityOf(actor))}\`, and rewind it then.`;
  return recordedError({ ...failure, message });
}
