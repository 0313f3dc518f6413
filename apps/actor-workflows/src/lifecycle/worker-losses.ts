import { create } from '@bufbuild/protobuf';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import {
  actorKind,
  actors,
  globalRef,
  hasEvent,
  holderOf,
  type Identity,
  identityOf,
  present,
  workerKind,
} from '#domain';
import { Reactions, Resources } from '#event-store';
import { Catalog } from '#projections';
import { type ActorRecord, type WorkerLost, WorkerLostSchema } from '#protocol';
import { Outcomes } from './outcomes.js';

/** Crashes the actors whose worker is lost. */
@Injectable()
export class WorkerLosses implements OnApplicationBootstrap {
  constructor(
    private readonly resources: Resources,
    private readonly outcomes: Outcomes,
    private readonly catalog: Catalog,
    private readonly reactions: Reactions,
  ) {}

  onApplicationBootstrap(): void {
    this.reactions.add({
      name: 'crash-actors-of-lost-workers',
      kind: workerKind,
      when: ({ events }) => hasEvent(events, 'WorkerLost'),
      run: async ({ ref, events }) => {
        for (const event of events) {
          if (event.$typeName !== 'torpor.v1.WorkerLost') continue;
          const held = await this.catalog.actorsHeldBy(ref.name);
          // This may run long after the loss, as when Postgres was down.
          const isBack = await this.hasAgent(ref.name);
          for (const actor of held) await this.lose(identityOf(actor), ref.name, event, isBack);
        }
      },
    });
  }

  async crashActorsOf(worker: string, loss: WorkerLost): Promise<void> {
    for (const actor of await this.catalog.actorsHeldBy(worker))
      await this.lose(identityOf(actor), worker, loss);
  }

  async hasAgent(worker: string): Promise<boolean> {
    return (await this.resources.find(workerKind, globalRef(worker)))?.lease !== undefined;
  }

  async hasLostLease(actor: ActorRecord): Promise<boolean> {
    const worker = await this.resources.find(workerKind, globalRef(present(holderOf(actor))));
    return worker?.lease?.id !== actor.placement?.lease?.id;
  }

  /** For an actor that may have been placed just after the search for the worker's actors. */
  async checkLease(actor: ActorRecord): Promise<ActorRecord | undefined> {
    if (!actor.placement || !(await this.hasLostLease(actor))) return actor;
    const loss = create(WorkerLostSchema, { leaseId: actor.placement.lease?.id });
    return this.lose(identityOf(actor), present(holderOf(actor)), loss);
  }

  async reloadAndCheckLease(identity: Identity): Promise<ActorRecord | undefined> {
    const actor = await this.resources.find(actorKind, identity);
    return actor && this.checkLease(actor);
  }

  private lose(
    identity: Identity,
    worker: string,
    loss: WorkerLost,
    isBack = false,
  ): Promise<ActorRecord | undefined> {
    return this.outcomes.record(identity, (actor) => actors.loseWorker(actor, worker, loss, { isBack }));
  }
}
