import { Controller } from '@nestjs/common';
import { atespaceKind, atespaceView, refOf } from '#domain';
import { Resources } from '#event-store';
import { Bus, Handles, type Reply } from '#messaging';
import { atespaceListing, Catalog } from '#projections';
import { type Atespace, Control, type GetAtespaceRequest, type ListAtespacesRequest } from '#protocol';
import { paged } from '../paging.js';
import { Forwards } from './forwards.js';

const { createAtespace, deleteAtespace, getAtespace, listAtespaces } = Control.method;

@Controller()
@Forwards(createAtespace, deleteAtespace)
export class AtespacesController {
  constructor(
    readonly bus: Bus,
    private readonly resources: Resources,
    private readonly catalog: Catalog,
  ) {}

  @Handles(getAtespace)
  async get(request: GetAtespaceRequest): Promise<Atespace> {
    return atespaceView(await this.resources.get(atespaceKind, refOf(request.atespace)));
  }

  @Handles(listAtespaces)
  async list(request: ListAtespacesRequest): Promise<Reply<typeof listAtespaces>> {
    const { items, nextPageToken } = await paged(
      request,
      (query) => this.catalog.page(atespaceListing, query),
      atespaceView,
    );
    return { atespaces: items, nextPageToken };
  }
}
