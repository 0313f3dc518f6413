import { Injectable } from '@nestjs/common';
import { SingleFlight } from '#concurrency';
import {
  actorKind,
  checkTarget,
  configOfMember,
  type Identity,
  identityOf,
  present,
  type Result,
  upgradeOfMember,
  verdictOn,
} from '#domain';
import { type Failure, hasCode, TorporError } from '#errors';
import { Resources } from '#event-store';
import { currentPrincipal } from '#messaging';
import { type ActorRecord, ActorState, type BatchMember, type ReplaceMemberRequest } from '#protocol';
import { Actions } from '../fleets/actions.js';
import { Selections } from '../fleets/selections.js';
import { Verbs } from '../lifecycle/verbs.js';
import { Workflows } from '../lifecycle/workflows.js';
import { MemberConfigs } from './member-configs.js';

/** Moves a member to its role's template and settings together, or leaves it with those that it had. */
@Injectable()
export class Replacements {
  /** The call of a process that died goes on here, and its successor's joins it. */
  private readonly flights = new SingleFlight<Failure | undefined>();

  constructor(
    private readonly resources: Resources,
    private readonly workflows: Workflows,
    private readonly verbs: Verbs,
    private readonly actions: Actions,
    private readonly selections: Selections,
    private readonly configs: MemberConfigs,
  ) {}

  /** Gives why it failed, if it did. */
  replace(request: ReplaceMemberRequest): Promise<Failure | undefined> {
    const found = present(request.replacement?.member);
    return this.flights.run(`${found.uid}/${request.revision}`, async () => {
      const { atespace, name, uid } = found;
      const member = { atespace, name, uid };
      const result = await this.move(member, found, request).catch((why: unknown): Result => {
        if (!(why instanceof TorporError) || hasCode(why, 'UNAVAILABLE', 'ABORTED', 'NOT_FOUND')) throw why;
        return { is: 'failed', why };
      });
      if (!('why' in result)) {
        if (result.is === 'unchanged') await this.wakeIfItWas(found);
        return undefined;
      }
      await this.restore(member, request);
      return result.why;
    });
  }

  private async move(member: Identity, found: BatchMember, request: ReplaceMemberRequest): Promise<Result> {
    let actor = await this.settled(member);
    const isMoved = actor.template?.metadata?.uid === request.template?.uid;
    if (!isMoved && actor.state === ActorState.CRASHED) actor = await this.verbs.revert(member);
    const upgrade = upgradeOfMember(actor, request, currentPrincipal());
    const templates = await this.selections.templatesOf(upgrade);
    if (!isMoved) {
      checkTarget(upgrade, templates);
      const verdict = verdictOn(upgrade, actor, templates);
      if (verdict !== 'due') return verdict;
      // Before its settings change, which may suit the new template alone.
      await this.verbs.suspend(member);
    }
    await this.configs.apply(member, present(request.config));
    return this.actions.perform(upgrade, found, templates);
  }

  private async restore(member: Identity, { replacement, template }: ReplaceMemberRequest): Promise<void> {
    const { settings, egress, member: found } = present(replacement);
    const actor = await this.settled(member);
    if (actor.template?.metadata?.uid === template?.uid) return;
    await this.configs.apply(identityOf(actor), { ...configOfMember(actor), settings, egress });
    await this.wakeIfItWas(present(found));
  }

  private async settled(member: Identity): Promise<ActorRecord> {
    const actor = await this.resources.get(actorKind, member);
    if (!actor.operation) return actor;
    await this.workflows.finish(actor);
    return this.resources.get(actorKind, member);
  }

  /** If it cannot wake now, its next request or a recovery sees to that. */
  private async wakeIfItWas(found: BatchMember): Promise<void> {
    if (!found.awake) return;
    await (found.keptAwake ? this.verbs.resume(found) : this.verbs.wake(found)).catch((error: unknown) => {
      if (!(error instanceof TorporError)) throw error;
    });
  }
}
