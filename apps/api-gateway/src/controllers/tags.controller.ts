import { Controller } from '@nestjs/common';
import { refOf, tagKind, tagView } from '#domain';
import { Resources } from '#event-store';
import { Bus, Handles, type Reply } from '#messaging';
import { Catalog, tagListing } from '#projections';
import { Control, type GetTagRequest, type ListTagsRequest, StorageService, type Tag } from '#protocol';
import { paged } from '../paging.js';
import { Forwards } from './forwards.js';

const { createTag, updateTag, deleteTag, getTag, listTags } = Control.method;

@Controller()
@Forwards(createTag, updateTag, deleteTag, StorageService.method.collectGarbage)
export class TagsController {
  constructor(
    readonly bus: Bus,
    private readonly resources: Resources,
    private readonly catalog: Catalog,
  ) {}

  @Handles(getTag)
  async get(request: GetTagRequest): Promise<Tag> {
    return tagView(await this.resources.get(tagKind, refOf(request.tag)));
  }

  @Handles(listTags)
  async list(request: ListTagsRequest): Promise<Reply<typeof listTags>> {
    const { items, nextPageToken } = await paged(
      request,
      (query) => this.catalog.page(tagListing, query),
      tagView,
    );
    return { tags: items, nextPageToken };
  }
}
