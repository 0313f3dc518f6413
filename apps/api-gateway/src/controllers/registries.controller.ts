import { Controller } from '@nestjs/common';
import { refOf, registryKind, registryView } from '#domain';
import { Resources } from '#event-store';
import { Bus, Handles, type Reply } from '#messaging';
import { Catalog, registryListing } from '#projections';
import * as pb from '#protocol';
import { paged } from '../paging.js';
import { Forwards } from './forwards.js';

const { getRegistry, listRegistries, ...commands } = pb.RegistryService.method;

@Controller()
@Forwards(...Object.values(commands))
export class RegistriesController {
  constructor(
    readonly bus: Bus,
    private readonly resources: Resources,
    private readonly catalog: Catalog,
  ) {}

  @Handles(getRegistry)
  async get({ registry }: pb.GetRegistryRequest): Promise<Reply<typeof getRegistry>> {
    return { registry: registryView(await this.resources.get(registryKind, refOf(registry))) };
  }

  @Handles(listRegistries)
  async list(request: pb.ListRegistriesRequest): Promise<Reply<typeof listRegistries>> {
    const page = await paged(request, (query) => this.catalog.page(registryListing, query), registryView);
    return { registries: page.items, nextPageToken: page.nextPageToken };
  }
}
