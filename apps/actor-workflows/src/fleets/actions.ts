import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import {
  type ActorEvent,
  actorKind,
  actors,
  filterOf,
  identityOf,
  isBeingUndone,
  matches,
  mayHaveHadIt,
  pointBefore,
  present,
  type Result,
  relabel,
  showsItDone,
  type Templates,
  verdictOn,
} from '#domain';
import { hasCode, hasReason } from '#errors';
import { Resources } from '#event-store';
import { Background, explained } from '#messaging';
import { type ActorRecord, ActorState, type BatchMember, type OperationRecord } from '#protocol';
import { Verbs } from '../lifecycle/verbs.js';
import { Workflows } from '../lifecycle/workflows.js';
import { History } from '../timeline/history.js';
import { Upgrades } from './upgrades.js';

/** For an actor that others keep waking or suspending. */
const attemptLimit = 5;
/** Far more than an actor has between the death of a process and the next one's try. */
const commitsLookedAt = 200;
const overtaken = ['ACTOR_RUNNING', 'ACTOR_PAUSED', 'ACTOR_SUSPENDED'];

/** What an operation does to one actor. It is safe to repeat after a process has died, and then counts the same. */
@Injectable()
export class Actions {
  constructor(
    private readonly resources: Resources,
    private readonly verbs: Verbs,
    private readonly workflows: Workflows,
    private readonly upgrades: Upgrades,
    private readonly history: History,
    private readonly background: Background,
  ) {}

  /** Throws only when the service stops. */
  async perform(operation: OperationRecord, member: BatchMember, templates: Templates): Promise<Result> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.attempt(operation, member, templates, attempt === 1);
      } catch (error) {
        this.background.signal.throwIfAborted();
        const mayPass = hasCode(error, 'ABORTED') || hasReason(error, 'NOT_FOUND', ...overtaken);
        if (!mayPass || attempt === attemptLimit) return { is: 'failed', why: explained(error) };
      }
    }
  }

  private async attempt(
    operation: OperationRecord,
    member: BatchMember,
    templates: Templates,
    isFirst: boolean,
  ): Promise<Result> {
    const actor = await this.settled(operation, member);
    if (!actor) return { is: operation.spec?.action.case === 'delete' ? 'changed' : 'unchanged' };
    const upgrades = operation.spec?.action.case === 'upgrade' && !isBeingUndone(operation);
    if (upgrades && pointBefore(operation, actor)) return this.upgrades.finish(operation, actor, member);
    const verdict = verdictOn(operation, actor, templates);
    // It was due when its batch was taken, so this is most likely the work of an earlier try.
    if (verdict !== 'due' && verdict.is === 'unchanged') return upgrades ? verdict : { is: 'changed' };
    if (mayHaveHadIt(operation, member, actor)) {
      const commits = await this.history.latestCommits(identityOf(actor), commitsLookedAt);
      if (commits.some((commit) => showsItDone(operation, member, commit))) return { is: 'changed' };
    }
    // A later attempt may find what an earlier one made of it.
    if (isFirst && !matches(filterOf(operation), actor)) return { is: 'unchanged' };
    if (verdict !== 'due') return verdict;
    if (operation.spec?.action.case === 'upgrade')
      return this.upgrades.perform(operation, actor, member, templates);
    await this.applyVerb(operation, actor);
    return { is: 'changed' };
  }

  /** Waits out a wake or a suspend, for an action that minds those. */
  private async settled({ spec }: OperationRecord, member: BatchMember): Promise<ActorRecord | undefined> {
    const { action } = present(spec);
    const suitsAnyState =
      action.case === 'delete'
        ? action.value.anyState
        : ['label', 'hold', 'release'].includes(action.case ?? '');
    const actor = await this.resources.find(actorKind, member);
    return actor?.operation && !suitsAnyState ? this.workflows.finish(actor) : actor;
  }

  private applyVerb({ spec }: OperationRecord, actor: ActorRecord): Promise<unknown> {
    const { action } = present(spec);
    const identity = identityOf(actor);
    const change = (decide: (current: ActorRecord) => ActorEvent[]): Promise<unknown> =>
      this.resources.change(actorKind, identity, decide);
    switch (action.case) {
      case 'label':
        return change((current) => relabel(current, action.value));
      case 'hold':
        return change((current) => actors.hold(current, action.value.reason));
      case 'release':
        return change(actors.release);
      case 'delete':
        return this.verbs.delete(identity, action.value);
      case 'restart':
        // A sleeper stays asleep, and boots afresh when it is next wanted.
        return actor.state === ActorState.SUSPENDED
          ? change((current) => actors.restart(current, { operationId: randomUUID() }))
          : this.verbs.restart(identity);
      case 'upgrade':
      case 'deleteStack':
      case undefined:
        throw new Error(`${action.case} is no verb of one actor.`);
      default:
        return this.verbs[action.case](identity);
    }
  }
}
