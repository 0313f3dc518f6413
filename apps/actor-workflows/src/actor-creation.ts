import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import {
  type ActorEvent,
  actorKind,
  actors,
  goldenRef,
  identityOf,
  type Labels,
  pointKind,
  present,
  refOf,
  tagKind,
  templateKind,
  withLabels,
} from '#domain';
import type { TorporError } from '#errors';
import { type Creator, Reservations, Resources } from '#event-store';
import type { Actor, ActorRecord, AtespaceRecord } from '#protocol';
import { Quotas } from '#quotas';
import { measured } from './lifecycle/metrics.js';
import { Offers } from './volumes/offers.js';

/** Adds to the events that reserve an actor. */
type Completion = (reserving: ActorEvent[]) => ActorEvent[];

@Injectable()
export class ActorCreation {
  private readonly creator: Creator<ActorRecord, ActorEvent>;

  constructor(
    private readonly resources: Resources,
    private readonly quotas: Quotas,
    private readonly offers: Offers,
    reservations: Reservations,
  ) {
    this.creator = reservations.creatorOf({
      kind: actorKind,
      settle: actors.settle,
      refusalOfOtherParents: (actor) => this.refusalOfParents(actor),
      refusalOfQuota: (atespace, pending) => this.refusalOfQuota(atespace, pending),
    });
  }

  create(actor: Actor, labels: Labels = {}, complete?: Completion): Promise<ActorRecord> {
    return measured('create', async (measurement) => {
      measurement.actor = await this.reserveAndSettle(actor, labels, complete);
      return measurement.actor;
    });
  }

  fork(command: actors.ForkCommand): Promise<ActorRecord> {
    return measured('create', async (measurement) => {
      measurement.actor = await this.creator(command.identity, (current) =>
        actors.reserveFork(current, command),
      );
      return measurement.actor;
    });
  }

  private async reserveAndSettle(
    actor: Actor,
    labels: Labels,
    complete: Completion = (events) => events,
  ): Promise<ActorRecord> {
    const [template, sourceTag] = await Promise.all([
      this.resources.find(templateKind, refOf(actor.actorTemplate)),
      actor.sourceTag && this.resources.find(tagKind, refOf(actor.sourceTag)),
    ]);
    const golden = !actor.sourceTag && template?.golden?.goldenTag;
    const goldenTag = golden ? await this.resources.find(tagKind, refOf(golden)) : undefined;
    const offer = await this.offers.for(template);
    const command = { actor, template, sourceTag, goldenTag, offer, uid: randomUUID() };
    return this.creator(refOf(actor.metadata), (current) =>
      complete(withLabels(actors.reserve(current, command), labels)),
    );
  }

  /** A clone or fork keeps its source's data from the start. Any other actor stores nothing until it has run. */
  private async refusalOfQuota(
    atespace: AtespaceRecord,
    pending?: ActorRecord,
  ): Promise<TorporError | undefined> {
    const refusal = await this.quotas.refusalOfActor(atespace, pending && identityOf(pending));
    return (
      refusal ?? ((pending?.sourceTag ?? pending?.timeline?.origin) && this.quotas.refusalOfData(atespace))
    );
  }

  private async refusalOfParents(actor: ActorRecord): Promise<TorporError | undefined> {
    const origin = actors.originOf(actor);
    if (origin) return actors.refusalOfOrigin(await this.resources.find(pointKind, origin));
    const pinned = identityOf(present(actor.template));
    const [template, tag] = await Promise.all([
      this.resources.find(templateKind, pinned),
      this.resources.find(tagKind, actor.sourceTag ?? goldenRef(pinned.uid)),
    ]);
    return actors.refusalOfParents(actor, { template, tag });
  }
}
