import { Controller } from '@nestjs/common';
import { blueprintKind, blueprintView, globalRef } from '#domain';
import { Resources } from '#event-store';
import { Bus, Handles, type Reply } from '#messaging';
import { blueprintListing, Catalog } from '#projections';
import * as pb from '#protocol';
import { paged } from '../paging.js';
import { Forwards } from './forwards.js';

const { getBlueprint, listBlueprints, ...commands } = pb.BlueprintService.method;

@Controller()
@Forwards(...Object.values(commands))
export class BlueprintsController {
  constructor(
    readonly bus: Bus,
    private readonly resources: Resources,
    private readonly catalog: Catalog,
  ) {}

  @Handles(getBlueprint)
  async get({ name }: pb.GetBlueprintRequest): Promise<Reply<typeof getBlueprint>> {
    return { blueprint: blueprintView(await this.resources.get(blueprintKind, globalRef(name))) };
  }

  @Handles(listBlueprints)
  async list(request: pb.ListBlueprintsRequest): Promise<Reply<typeof listBlueprints>> {
    const page = await paged(request, (query) => this.catalog.page(blueprintListing, query), blueprintView);
    return { blueprints: page.items, nextPageToken: page.nextPageToken };
  }
}
