import { create, type MessageShape } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { blobHold } from '../image/blob-keys.js';
import { ingressDiffers } from '../ingress-settings.js';
import { type Kind, present, unexpectedEvent } from '../kind.js';

const eventSchemas = [
  pb.TemplateReservedSchema,
  pb.TemplateCreatedSchema,
  pb.TemplateCreationUndoneSchema,
  pb.TemplateSettingsAppliedSchema,
  pb.TemplateSettingsRemovedSchema,
  pb.TemplateGoldenScheduledSchema,
  pb.TemplateGoldenBuiltSchema,
  pb.TemplateGoldenFailedSchema,
  pb.TemplateDeletedSchema,
] as const;

export type TemplateEvent = MessageShape<(typeof eventSchemas)[number]>;

export const templateKind: Kind<pb.TemplateRecord, TemplateEvent> = {
  name: 'template',
  owner: 'atespace',
  stateSchema: pb.TemplateRecordSchema,
  eventSchemas,

  begin(event) {
    if (event.$typeName !== 'torpor.v1.TemplateReserved') throw unexpectedEvent(event);
    const { metadata, ...spec } = present(event.template);
    return create(pb.TemplateRecordSchema, {
      metadata,
      spec,
      imagesToPull: event.imagesToPull,
      pending: true,
    });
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
      case 'torpor.v1.TemplateGoldenScheduled':
        return { ...withGolden(template, { takeGoldenSnapshotAt: event.takeAt }), warmUpEpoch: event.epoch };
      case 'torpor.v1.TemplateGoldenBuilt':
        return withGolden(template, { goldenTag: event.tag });
      case 'torpor.v1.TemplateGoldenFailed':
        return withGolden(template, { errorMessage: event.message });
      case 'torpor.v1.TemplateCreationUndone':
      case 'torpor.v1.TemplateDeleted':
        return undefined;
    }
  },

  holds: ({ spec }) => imagesOf(present(spec)).map(blobHold),

  reroutes: (before, after) => ingressDiffers(before.settings, after?.settings),
};

const withGolden = (
  template: pb.TemplateRecord,
  news: Partial<pb.GoldenSnapshotStatus>,
): pb.TemplateRecord => ({
  ...template,
  golden: { ...(template.golden ?? create(pb.GoldenSnapshotStatusSchema)), ...news },
});

/** The references of the images that its containers and volumes use. */
export const imagesOf = ({ containers, volumes }: pb.ActorTemplate): string[] => [
  ...new Set([
    ...containers.map(({ image }) => image),
    ...volumes.flatMap(({ image }) => image?.reference ?? []),
  ]),
];

export const templateView = ({ metadata, spec, golden }: pb.TemplateRecord): pb.ActorTemplate => ({
  ...present(spec),
  metadata,
  status: create(pb.ActorTemplateStatusSchema, { goldenSnapshotStatus: golden }),
});
