import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { changedSettings } from '../actor/settings.js';
import { checkGuards, checkNameIsFree, type Guards, preconditionFailed } from '../failures.js';
import { present, refOf } from '../kind.js';
import { type Settle, settlingBy } from '../settlement.js';
import { type TemplateEvent, templateKind } from './template-kind.js';

export function reserve(
  current: pb.TemplateRecord | undefined,
  command: { template: pb.ActorTemplate; uid: string; sandboxConfigs: string[]; imagesToPull?: string[] },
): TemplateEvent[] {
  checkNameIsFree(templateKind, current);
  checkSandboxConfig(present(command.template.sandboxConfig), command.sandboxConfigs);
  const metadata = create(pb.ResourceMetadataSchema, {
    ...refOf(command.template.metadata),
    uid: command.uid,
  });
  const { template, imagesToPull } = command;
  return [create(pb.TemplateReservedSchema, { template: { ...template, metadata }, imagesToPull })];
}

export const settle: Settle<pb.TemplateRecord, TemplateEvent> = settlingBy(
  pb.TemplateCreatedSchema,
  pb.TemplateCreationUndoneSchema,
);

export function applySettings(template: pb.TemplateRecord, given: pb.TemplateSettings): TemplateEvent[] {
  const settings = changedSettings(templateKind, pb.TemplateSettingsSchema, template, given);
  return settings ? [create(pb.TemplateSettingsAppliedSchema, { settings })] : [];
}

export function removeSettings(template: pb.TemplateRecord): TemplateEvent[] {
  return template.settings ? [create(pb.TemplateSettingsRemovedSchema)] : [];
}

export function deleteTemplate(template: pb.TemplateRecord, guards?: Guards): TemplateEvent[] {
  checkGuards(templateKind, template, guards);
  return [create(pb.TemplateDeletedSchema)];
}

function checkSandboxConfig({ sandboxClass, configName }: pb.SandboxConfig, known: string[]): void {
  if (sandboxClass !== pb.SandboxClass.GVISOR) {
    throw preconditionFailed(
      'SANDBOX_CONFIG_UNKNOWN',
      'sandbox_config.sandbox_class: no sandbox config of the microvm class exists. Use SANDBOX_CLASS_GVISOR.',
    );
  }
  if (!known.includes(configName)) {
    throw preconditionFailed(
      'SANDBOX_CONFIG_UNKNOWN',
      `sandbox_config.config_name: there is no sandbox config "${configName}". Use ${known.join(' or ')}.`,
    );
  }
}
