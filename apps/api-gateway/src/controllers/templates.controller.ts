import { Controller } from '@nestjs/common';
import { refOf, settingsOf, templateKind, templateView } from '#domain';
import { Resources } from '#event-store';
import { Bus, Handles, type Reply } from '#messaging';
import { Catalog, templateListing } from '#projections';
import * as pb from '#protocol';
import { paged } from '../paging.js';
import { Forwards } from './forwards.js';

const { createActorTemplate, deleteActorTemplate, getActorTemplate, listActorTemplates } = pb.Control.method;
const { applyTemplateSettings, deleteTemplateSettings, getTemplateSettings } = pb.SettingsService.method;

@Controller()
@Forwards(createActorTemplate, deleteActorTemplate, applyTemplateSettings, deleteTemplateSettings)
export class TemplatesController {
  constructor(
    readonly bus: Bus,
    private readonly resources: Resources,
    private readonly catalog: Catalog,
  ) {}

  @Handles(getActorTemplate)
  async get(request: pb.GetActorTemplateRequest): Promise<pb.ActorTemplate> {
    return templateView(await this.resources.get(templateKind, refOf(request.actorTemplate)));
  }

  @Handles(listActorTemplates)
  async list(request: pb.ListActorTemplatesRequest): Promise<Reply<typeof listActorTemplates>> {
    const { items, nextPageToken } = await paged(
      request,
      (query) => this.catalog.page(templateListing, query),
      templateView,
    );
    return { actorTemplates: items, nextPageToken };
  }

  @Handles(getTemplateSettings)
  async settings(request: pb.GetTemplateSettingsRequest): Promise<Reply<typeof getTemplateSettings>> {
    return {
      settings: settingsOf(
        templateKind,
        await this.resources.get(templateKind, refOf(request.actorTemplate)),
      ),
    };
  }
}
