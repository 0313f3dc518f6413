import { Controller } from '@nestjs/common';
import { actorKind, labeledView, refOf } from '#domain';
import { Resources } from '#event-store';
import { Bus, Handles, type Reply } from '#messaging';
import { Catalog } from '#projections';
import * as pb from '#protocol';
import { currentScope } from '../access/current-call.js';
import { Forwards } from '../controllers/forwards.js';
import { paged } from '../paging.js';

const { createLabeledActor, getLabeledActor, labelActor, searchActors } = pb.FleetService.method;

@Controller()
@Forwards(createLabeledActor, labelActor)
export class SearchController {
  constructor(
    readonly bus: Bus,
    private readonly resources: Resources,
    private readonly catalog: Catalog,
  ) {}

  @Handles(getLabeledActor)
  async get({ actor }: pb.GetLabeledActorRequest): Promise<Reply<typeof getLabeledActor>> {
    return { actor: labeledView(await this.resources.get(actorKind, refOf(actor))) };
  }

  @Handles(searchActors)
  async search(request: pb.SearchActorsRequest): Promise<Reply<typeof searchActors>> {
    const { atespace, filter } = request;
    const [{ items, nextPageToken }, count] = await Promise.all([
      paged(request, (query) => this.catalog.searchActors(filter, query), labeledView),
      request.count ? this.catalog.countActors(filter, { atespace, within: currentScope() }) : undefined,
    ]);
    return { actors: items, nextPageToken, count };
  }
}
