import { create, type MessageShape } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { snapshotView } from '../actor/actor-view.js';
import { holdsOfSnapshot } from '../actor/snapshot-keys.js';
import { type Kind, present, unexpectedEvent } from '../kind.js';

const eventSchemas = [
  pb.TagReservedSchema,
  pb.TagCreatedSchema,
  pb.TagCreationUndoneSchema,
  pb.TagScopeChangedSchema,
  pb.TagDeletedSchema,
] as const;

export type TagEvent = MessageShape<(typeof eventSchemas)[number]>;

export const tagKind: Kind<pb.TagRecord, TagEvent> = {
  name: 'tag',
  owner: 'atespace',
  stateSchema: pb.TagRecordSchema,
  eventSchemas,

  begin(event) {
    if (event.$typeName !== 'torpor.v1.TagReserved') throw unexpectedEvent(event);
    const { metadata, scope, sourceActor } = present(event.tag);
    const { snapshot, storageLocation } = event;
    return create(pb.TagRecordSchema, {
      metadata,
      scope,
      sourceActor,
      snapshot,
      storageLocation,
      pending: true,
    });
  },

  evolve(tag, event) {
    switch (event.$typeName) {
      case 'torpor.v1.TagReserved':
        throw unexpectedEvent(event);
      case 'torpor.v1.TagCreated':
        return { ...tag, pending: false };
      case 'torpor.v1.TagScopeChanged':
        return { ...tag, scope: event.scope };
      case 'torpor.v1.TagCreationUndone':
      case 'torpor.v1.TagDeleted':
        return undefined;
    }
  },

  holds: ({ snapshot }) => holdsOfSnapshot(present(snapshot)),
};

export function tagView({ metadata, scope, sourceActor, snapshot, storageLocation }: pb.TagRecord): pb.Tag {
  const stored = present(snapshot);
  const status = { snapshot: snapshotView(stored), actorTemplateUid: stored.templateUid, storageLocation };
  return create(pb.TagSchema, { metadata, scope, sourceActor, status });
}
