import { Injectable } from '@nestjs/common';
import { pause } from '#concurrency';
import {
  actorKind,
  canariesWanted,
  type Identity,
  identityOf,
  isBeingUndone,
  move,
  operations,
  pointBefore,
  preconditionFailed,
  present,
  type Result,
  type Templates,
  upgradeOf,
} from '#domain';
import { hasCode, messageOf } from '#errors';
import { Resources } from '#event-store';
import { Background, explained } from '#messaging';
import { type ActorRecord, ActorState, type BatchMember, type OperationRecord } from '#protocol';
import { Verbs } from '../lifecycle/verbs.js';
import { Rewinds } from '../timeline/rewinds.js';

const soakPollMs = 250;

/** Moves one actor to another template, or back. */
@Injectable()
export class Upgrades {
  constructor(
    private readonly resources: Resources,
    private readonly verbs: Verbs,
    private readonly rewinds: Rewinds,
    private readonly background: Background,
  ) {}

  async perform(
    operation: OperationRecord,
    actor: ActorRecord,
    member: BatchMember,
    templates: Templates,
  ): Promise<Result> {
    if (isBeingUndone(operation)) {
      await this.rewind(operation, actor);
      return { is: 'changed' };
    }
    const identity = identityOf(actor);
    const now = operations.memberOf(actor);
    if (actor.state !== ActorState.SUSPENDED) await this.verbs.suspend(identity);
    const { after } = await this.resources.change(actorKind, identity, (current) =>
      move(operation, current, templates),
    );
    // If it is asleep now, that may be the work of an earlier try.
    return this.finish(operation, present(after), now.awake && !member.keptAwake ? now : member);
  }

  /** For an actor that has been moved. If it does not run on the new template, it gets the old one back. */
  async finish(operation: OperationRecord, actor: ActorRecord, found: BatchMember): Promise<Result> {
    const isCanary = canariesWanted(operation) > 0;
    const identity = identityOf(actor);
    try {
      if (isCanary || found.awake) await this.wake(found);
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

  private async rewind(operation: OperationRecord, actor: ActorRecord): Promise<void> {
    const point = pointBefore(operation, actor);
    if (!point) return;
    const { name, uid } = identityOf(operation);
    await this.rewinds.rewind(identityOf(actor), {
      point,
      note: `To undo the upgrade ${name}`,
      requestId: `${uid}-${operation.step}`,
    });
  }
}
