import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { pause } from '#concurrency';
import {
  actorKind,
  actors,
  canariesWanted,
  type Identity,
  identityOf,
  isBeingUndone,
  move,
  operations,
  pointBefore,
  preconditionFailed,
  type Result,
  recordedError,
  type Templates,
  upgradeOf,
} from '#domain';
import { hasCode, hasReason, messageOf, type TorporError } from '#errors';
import { Resources } from '#event-store';
import { Background, explained } from '#messaging';
import {
  type ActorRecord,
  ActorState,
  type BatchMember,
  type OperationFailure,
  OperationFailureSchema,
  type OperationRecord,
} from '#protocol';
import { interrupted, Verbs } from '../lifecycle/verbs.js';
import { Workflows } from '../lifecycle/workflows.js';
import { Rewinds } from '../timeline/rewinds.js';

const soakPollMs = 250;

/** Moves one actor to another template, or back. */
@Injectable()
export class Upgrades {
  constructor(
    private readonly resources: Resources,
    private readonly verbs: Verbs,
    private readonly workflows: Workflows,
    private readonly rewinds: Rewinds,
    private readonly background: Background,
  ) {}

  async perform(
    operation: OperationRecord,
    actor: ActorRecord,
    member: BatchMember,
    templates: Templates,
  ): Promise<Result> {
    if (isBeingUndone(operation)) return this.undo(operation, actor);
    const operationId = randomUUID();
    const change = await this.resources.change(actorKind, identityOf(actor), (current) =>
      move(operation, current, templates, { operationId }),
    );
    const after = change.after?.operation ? await this.workflows.finish(change.after) : change.after;
    if (!after || !pointBefore(operation, after)) throw obstacleTo(operationId, after ?? actor);
    const now = operations.memberOf(change.before);
    // If it was asleep just now, that may be the work of an earlier try.
    return this.finish(operation, after, now.awake && !member.keptAwake ? now : member);
  }

  /** For an actor that has been moved. If it does not run on the new template, it gets the old one back. */
  async finish(operation: OperationRecord, actor: ActorRecord, found: BatchMember): Promise<Result> {
    const isCanary = canariesWanted(operation) > 0;
    const identity = identityOf(actor);
    try {
      if (isCanary || found.awake) await this.boot(found);
      if (isCanary) await this.soak(identity, actor.recoveries, upgradeOf(operation)?.soakSeconds ?? 0);
      if (isCanary && !found.awake) await this.verbs.suspend(identity);
      return { is: 'changed' };
    } catch (error) {
      this.background.signal.throwIfAborted();
      if (hasCode(error, 'ABORTED', 'NOT_FOUND')) throw error;
      const { code, reason, message } = explained(error);
      const outcome = await this.takeBack(operation, found).then(
        () => 'It is back on its old template.',
        (cause: unknown) => `Taking it back failed too (${messageOf(cause)}).`,
      );
      return { is: 'failed', why: { code, reason, message: `${outcome} ${message}` } };
    }
  }

  /** The usual refusal would advise a revert, which is wrong once the actor has been taken back. */
  private async boot(found: BatchMember): Promise<void> {
    try {
      await this.wake(found);
    } catch (error) {
      if (!hasReason(error, 'ACTOR_CRASHED')) throw error;
      const { crash } = await this.resources.get(actorKind, found);
      throw preconditionFailed('ACTOR_CRASHED', `It crashed as it started. ${crash?.message ?? ''}`.trim());
    }
  }

  private wake(found: BatchMember): Promise<unknown> {
    return found.keptAwake ? this.verbs.resume(found) : this.verbs.wake(found);
  }

  /** With `recover: auto`, a crash may be over between two looks, and shows in the count of recoveries. */
  private async soak(identity: Identity, recoveries: number, seconds: number): Promise<void> {
    for (const end = performance.now() + seconds * 1000; ; ) {
      const actor = await this.resources.get(actorKind, identity);
      if (actor.crash || actor.recoveries > recoveries) {
        const message = `It crashed within ${seconds} s of its start. ${actor.crash?.message ?? ''}`;
        throw preconditionFailed('ACTOR_CRASHED', message.trim());
      }
      if (performance.now() >= end) return;
      await pause(soakPollMs, this.background.signal);
    }
  }

  private async takeBack(operation: OperationRecord, found: BatchMember): Promise<void> {
    await this.rewind(operation, await this.resources.get(actorKind, found));
    if (found.awake) await this.wake(found);
  }

  private async undo(operation: OperationRecord, actor: ActorRecord): Promise<Result> {
    const wakeFailure = await this.rewind(operation, actor);
    if (!wakeFailure) return { is: 'changed' };
    const { code, reason, message } = recordedError(wakeFailure);
    const why = { code, reason, message: `It is back on its old template, but not running. ${message}` };
    return { is: 'failed', why };
  }

  /** Gives why an actor that was running is not running again. */
  private async rewind(
    operation: OperationRecord,
    actor: ActorRecord,
  ): Promise<OperationFailure | undefined> {
    const point = pointBefore(operation, actor);
    if (!point) return undefined;
    const { name, uid } = identityOf(operation);
    const { wakeFailure } = await this.rewinds.rewind(identityOf(actor), {
      point,
      note: `To undo the upgrade ${name}`,
      requestId: `${uid}-${operation.step}`,
      undoesUpgrade: true,
    });
    return wakeFailure && create(OperationFailureSchema, wakeFailure);
  }
}

/** Why a move has not come about. */
function obstacleTo(operationId: string, actor: ActorRecord): TorporError {
  if (actor.state === ActorState.CRASHED) return actors.wrongState('update', actor);
  const failure = actors.failureOf(actor, operationId);
  return failure ? recordedError(failure) : interrupted('update', actor, 'another operation came first');
}
