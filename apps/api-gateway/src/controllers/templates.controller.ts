import { Controller } from '@nestjs/common';
import { present, refOf, settingsOf, templateKind, templateView } from '#domain';
import { Resources } from '#event-store';
import { Bus, Handles, type Reply } from '#messaging';
import { Catalog, templateListing } from '#projections';
import * as pb from '#protocol';
import { currentAccess } from '../access/current-call.js';
import { TemplateImages } from '../images/template-images.js';
import { paged } from '../paging.js';
import { Forwards } from './forwards.js';

const { createActorTemplate, deleteActorTemplate, getActorTemplate, listActorTemplates } = pb.Control.method;
const { applyTemplateSettings, deleteTemplateSettings, getTemplateSettings } = pb.SettingsService.method;

@Controller()
@Forwards(deleteActorTemplate, applyTemplateSettings, deleteTemplateSettings)
export class TemplatesController {
  constructor(
    readonly bus: Bus,
    private readonly resources: Resources,
    private readonly catalog: Catalog,
    private readonly images: TemplateImages,
  ) {}

  @Handles(createActorTemplate)
  async create({ actorTemplate: template }: pb.CreateActorTemplateRequest): Promise<pb.ActorTemplate> {
    const imagesToPull = await this.images.toPull(present(template), currentAccess());
    const { createTemplate } = pb.TemplateCreationService.method;
    return present((await this.bus.call(createTemplate, { template, imagesToPull })).template);
  }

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
