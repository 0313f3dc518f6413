import { Injectable } from '@nestjs/common';
import { type ActorEvent, actorKind, type Identity } from '#domain';
import { Resources } from '#event-store';
import type { ActorRecord } from '#protocol';
import { countCrash } from './metrics.js';

/** Records what became of an actor on its worker. */
@Injectable()
export class Outcomes {
  constructor(private readonly resources: Resources) {}

  /** Does nothing if that incarnation is gone. Gives its state afterwards. */
  async record(
    identity: Identity,
    decide: (actor: ActorRecord) => ActorEvent[],
  ): Promise<ActorRecord | undefined> {
    const isTarget = (actor: ActorRecord | undefined): actor is ActorRecord =>
      actor?.metadata?.uid === identity.uid;
    const { before, after, events } = await this.resources.execute(actorKind, identity, (actor) =>
      isTarget(actor) ? decide(actor) : [],
    );
    if (before) countCrash(before, events);
    return isTarget(after) ? after : undefined;
  }
}
