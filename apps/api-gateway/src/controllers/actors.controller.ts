import { Controller } from '@nestjs/common';
import { actorKind, actors, actorView, refOf, settingsOf } from '#domain';
import { Resources } from '#event-store';
import { Bus, Handles, type Reply } from '#messaging';
import { actorListing, Catalog } from '#projections';
import * as pb from '#protocol';
import { paged } from '../paging.js';
import { Forwards } from './forwards.js';

const control = pb.Control.method;
const { applyActorSettings, deleteActorSettings, getActorSettings } = pb.SettingsService.method;

@Controller()
@Forwards(control.createActor, control.updateActor, control.deleteActor)
@Forwards(control.resumeActor, control.suspendActor, control.pauseActor, control.revertActor)
@Forwards(control.createActorEgressPolicy, control.updateActorEgressPolicy, control.deleteActorEgressPolicy)
@Forwards(applyActorSettings, deleteActorSettings)
export class ActorsController {
  constructor(
    readonly bus: Bus,
    private readonly resources: Resources,
    private readonly catalog: Catalog,
  ) {}

  @Handles(control.getActor)
  async get(request: pb.GetActorRequest): Promise<pb.Actor> {
    return actorView(await this.resources.get(actorKind, refOf(request.actor)));
  }

  @Handles(control.listActors)
  async list(request: pb.ListActorsRequest): Promise<Reply<typeof control.listActors>> {
    const { items, nextPageToken } = await paged(
      request,
      (query) => this.catalog.page(actorListing, query),
      actorView,
    );
    return { actors: items, nextPageToken };
  }

  @Handles(control.getActorEgressPolicy)
  async egressPolicy(request: pb.GetActorEgressPolicyRequest): Promise<pb.EgressPolicy> {
    return actors.egressPolicyOf(await this.resources.get(actorKind, refOf(request.actor)));
  }

  @Handles(getActorSettings)
  async settings(request: pb.GetActorSettingsRequest): Promise<Reply<typeof getActorSettings>> {
    return { settings: settingsOf(actorKind, await this.resources.get(actorKind, refOf(request.actor))) };
  }
}
