import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import {
  actorKind,
  atespaceKind,
  type Ceiling,
  hasEvent,
  identityOf,
  idlePolicyOf,
  refOf,
  templateKind,
} from '#domain';
import { Reactions, Resources } from '#event-store';
import { Catalog } from '#projections';
import { type ActorRecord, ActorState, AgentService, type TemplateRecord } from '#protocol';
import { WakeQuotas } from '../quotas/wake-quotas.js';
import { Agents } from './agents.js';

/** Keeps workers told when their running actors are to sleep. */
@Injectable()
export class IdlePolicies implements OnApplicationBootstrap {
  constructor(
    private readonly resources: Resources,
    private readonly catalog: Catalog,
    private readonly reactions: Reactions,
    private readonly agents: Agents,
    private readonly quotas: WakeQuotas,
  ) {}

  onApplicationBootstrap(): void {
    this.reactions.add({
      name: 'push-actor-idle-policies',
      kind: actorKind,
      when: ({ events, state }) =>
        state?.placement !== undefined &&
        hasEvent(events, 'ActorSettingsApplied', 'ActorSettingsRemoved', 'ActorKeptAwake'),
      run: async ({ ref, uid }) => this.push(await this.resources.find(actorKind, { ...ref, uid })),
    });
    this.reactions.add({
      name: 'push-template-idle-policies',
      kind: templateKind,
      when: ({ events }) => hasEvent(events, 'TemplateSettingsApplied', 'TemplateSettingsRemoved'),
      run: async ({ uid }) => this.pushAll(await this.catalog.placedActorsOf(uid)),
    });
    this.reactions.add({
      name: 'push-atespace-idle-policies',
      kind: atespaceKind,
      when: ({ events }) => hasEvent(events, 'AtespaceQuotaApplied', 'AtespaceQuotaRemoved'),
      run: async ({ ref }) => this.pushAll(await this.catalog.placedActorsIn(ref.name)),
    });
  }

  /** What an actor's policy follows from, beside its own record. */
  async basisOf(actor: ActorRecord): Promise<[TemplateRecord | undefined, Ceiling]> {
    const [template, payer] = await Promise.all([this.templateOf(actor), this.quotas.payerOf(actor)]);
    return [template, this.quotas.ceilingOf(payer)];
  }

  /** The record now under the name of the actor's template, which need not be the one that it pinned. */
  templateOf(actor: ActorRecord): Promise<TemplateRecord | undefined> {
    return this.resources.find(templateKind, refOf(actor.template?.metadata));
  }

  /** An actor that is still starting is told afterwards, by its workflow. */
  async push(actor: ActorRecord | undefined, { thaw } = { thaw: false }): Promise<void> {
    if (!actor?.placement || actor.state === ActorState.RESUMING) return;
    await this.agents.call(actor, AgentService.method.setIdlePolicy, {
      actor: identityOf(actor),
      epoch: actor.epoch,
      idle: idlePolicyOf(actor, ...(await this.basisOf(actor))),
      thaw,
    });
  }

  private async pushAll(placed: ActorRecord[]): Promise<void> {
    const failures: unknown[] = [];
    // One worker that is away must not keep the others from being told.
    for (const actor of placed) await this.push(actor).catch((error: unknown) => failures.push(error));
    if (failures.length > 0) throw failures[0];
  }
}
