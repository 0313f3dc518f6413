import { randomUUID } from 'node:crypto';
import { Controller } from '@nestjs/common';
import {
  checkMaxDisk,
  type Guards,
  present,
  refOf,
  settingsOf,
  type TemplateEvent,
  templateKind,
  templates,
  templateView,
} from '#domain';
import { type Creator, Purges, Reservations, Resources, type Target } from '#event-store';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { Quotas } from '#quotas';
import { sandboxConfigs } from '#service-host';
import { bindMounts } from './bind-mounts.js';
import { GoldenCleanup } from './golden/golden-cleanup.js';
import { Limits } from './lifecycle/limits.js';

const { createTemplate } = pb.TemplateCreationService.method;
const { deleteActorTemplate } = pb.Control.method;
const { applyTemplateSettings, deleteTemplateSettings } = pb.SettingsService.method;

@Controller()
export class TemplatesController {
  private readonly createTemplate: Creator<pb.TemplateRecord, TemplateEvent>;
  private readonly sandboxConfigs = [...sandboxConfigs().keys()];

  constructor(
    private readonly resources: Resources,
    private readonly golden: GoldenCleanup,
    reservations: Reservations,
    quotas: Quotas,
    private readonly limits: Limits,
    purges: Purges,
  ) {
    purges.join(templateKind, (template) => this.remove(template));
    this.createTemplate = reservations.creatorOf({
      kind: templateKind,
      settle: templates.settle,
      refusalOfQuota: async (atespace, pending) => (pending ? undefined : quotas.refusalOfData(atespace)),
    });
  }

  @Handles(createTemplate)
  async create(request: pb.CreateTemplateRequest): Promise<Reply<typeof createTemplate>> {
    const command = {
      template: present(request.template),
      imagesToPull: request.imagesToPull,
      uid: randomUUID(),
      sandboxConfigs: this.sandboxConfigs,
    };
    const ref = refOf(command.template.metadata);
    const created = await this.createTemplate(ref, (current) => templates.reserve(current, command));
    return { template: templateView(created) };
  }

  @Handles(deleteActorTemplate)
  async delete({ actorTemplate, options }: pb.DeleteActorTemplateRequest): Promise<pb.ActorTemplate> {
    return templateView(await this.remove(refOf(actorTemplate), options));
  }

  @Handles(applyTemplateSettings)
  async applySettings({
    settings,
  }: pb.ApplyTemplateSettingsRequest): Promise<Reply<typeof applyTemplateSettings>> {
    checkMaxDisk(present(settings), this.limits.diskCeilingBytes);
    const bound = await bindMounts(this.resources, present(settings));
    const { after, events } = await this.resources.change(
      templateKind,
      refOf(settings?.metadata),
      (template) => templates.applySettings(template, bound),
    );
    return { settings: after?.settings, changed: events.length > 0 };
  }

  @Handles(deleteTemplateSettings)
  async deleteSettings(
    request: pb.DeleteTemplateSettingsRequest,
  ): Promise<Reply<typeof deleteTemplateSettings>> {
    const { before } = await this.resources.change(
      templateKind,
      refOf(request.actorTemplate),
      templates.removeSettings,
    );
    return { settings: settingsOf(templateKind, before) };
  }

  private async remove(target: Target, guards?: Guards): Promise<pb.TemplateRecord> {
    const { before } = await this.resources.change(templateKind, target, (template) =>
      templates.deleteTemplate(template, guards),
    );
    // TemplateDeleted sets this off too; a caller expects to find it done.
    await this.golden.removeAll(present(before.metadata).uid);
    return before;
  }
}
