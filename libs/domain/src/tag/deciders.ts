import { create } from '@bufbuild/protobuf';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import { actorKind } from '../actor/actor-kind.js';
import { storageUri } from '../actor/actor-view.js';
import { cannot, wrongState } from '../actor/refusals.js';
import { currentSnapshot } from '../actor/start-plan.js';
import {
  checkGuards,
  checkNameIsFree,
  describe,
  existing,
  type Guards,
  immutable,
  preconditionFailed,
} from '../failures.js';
import { formatRef, present, refOf } from '../kind.js';
import { type Settle, settlingBy } from '../settlement.js';
import { type TagEvent, tagKind } from './tag-kind.js';

export function reserve(
  current: pb.TagRecord | undefined,
  command: { tag: pb.Tag; uid: string; source: pb.ActorRecord | undefined },
): TagEvent[] {
  const { tag, uid } = command;
  checkNameIsFree(tagKind, current);
  const actor = existing(actorKind, refOf(tag.sourceActor), command.source);
  if (actor.state !== pb.ActorState.SUSPENDED) throw wrongState('tag', actor);
  const snapshot = currentSnapshot(actor);
  if (!snapshot) {
    throw preconditionFailed(
      'NO_SNAPSHOT',
      `${cannot('tag', actor)}: it has no snapshot yet. Resume it, then suspend it.`,
    );
  }
  return [
    create(pb.TagReservedSchema, {
      tag: { ...tag, metadata: create(pb.ResourceMetadataSchema, { ...refOf(tag.metadata), uid }) },
      snapshot: { ...snapshot, uri: storageUri(actor, `tags/${uid}`) },
      storageLocation: actor.template?.snapshotConfig?.storageLocation,
    }),
  ];
}

/** An actor that has let go of the snapshot may have done so before the tag held it, so its data may be gone. */
export function refusalOfSource(
  tag: pb.TagRecord,
  source: pb.ActorRecord | undefined,
): TorporError | undefined {
  if (source && currentSnapshot(source)?.id === tag.snapshot?.id) return undefined;
  return new TorporError({
    code: 'ABORTED',
    reason: 'SOURCE_CHANGED',
    message: `The ${describe(actorKind, refOf(tag.sourceActor))} changed while it was being tagged. Try again.`,
  });
}

export const settle: Settle<pb.TagRecord, TagEvent> = settlingBy(
  pb.TagCreatedSchema,
  pb.TagCreationUndoneSchema,
);

export function update(tag: pb.TagRecord, given: pb.Tag): TagEvent[] {
  checkGuards(tagKind, tag, given.metadata);
  if (formatRef(present(given.sourceActor)) !== formatRef(present(tag.sourceActor)))
    throw immutable('tag.source_actor');
  return [create(pb.TagScopeChangedSchema, { scope: given.scope })];
}

/** Clones hold the data for themselves, so none stands in the way. */
export function deleteTag(tag: pb.TagRecord, guards?: Guards): TagEvent[] {
  checkGuards(tagKind, tag, guards);
  return [create(pb.TagDeletedSchema)];
}
