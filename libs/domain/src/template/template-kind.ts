import { create, type MessageShape } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type Kind, present, unexpectedEvent } from '../kind.js';

const eventSchemas = [
  pb.TemplateReservedSchema,
  pb.TemplateCreatedSchema,
  pb.TemplateCreationUndoneSchema,
  pb.TemplateSettingsAppliedSchema,
  pb.TemplateSettingsRemovedSchema,
  pb.TemplateDeletedSchema,
] as const;

export type TemplateEvent = MessageShape<(typeof eventSchemas)[number]>;

export const templateKind: Kind<pb.TemplateRecord, TemplateEvent> = {
  name: 'template',
  stateSchema: pb.TemplateRecordSchema,
  eventSchemas,

  begin(event) {
    if (event.$typeName !== 'torpor.v1.TemplateReserved') throw unexpectedEvent(event);
    const { metadata, ...spec } = present(event.template);
    return create(pb.TemplateRecordSchema, { metadata, spec, pending: true });
  },

  evolve(template, event) {
    switch (event.$typeName) {
      case 'torpor.v1.TemplateReserved':
        throw unexpectedEvent(event);
      case 'torpor.v1.TemplateCreated':
        return { ...template, pending: false };
      case 'torpor.v1.TemplateSettingsApplied':
        return { ...template, settings: event.settings };
      case 'torpor.v1.TemplateSettingsRemoved':
        return { ...template, settings: undefined };
      case 'torpor.v1.TemplateCreationUndone':
      case 'torpor.v1.TemplateDeleted':
        return undefined;
    }
  },
};

export const templateView = ({ metadata, spec }: pb.TemplateRecord): pb.ActorTemplate => ({
  ...present(spec),
  metadata,
  status: create(pb.ActorTemplateStatusSchema),
});
