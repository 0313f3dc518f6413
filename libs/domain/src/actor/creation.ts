import { create } from '@bufbuild/protobuf';
import type { TorporError } from '#errors';
import * as pb from '#protocol';
import { checkNameIsFree, isVisible, preconditionFailed } from '../failures.js';
import { formatRef, present, refOf } from '../kind.js';
import { type Settle, settlingBy } from '../settlement.js';
import { goldenAtespace, isGoldenActor } from '../template/golden.js';
import { checkCanBeCreated } from '../volume/bindings.js';
import { type Offer } from '../volume/definition.js';
import { type ActorEvent, actorKind } from './actor-kind.js';
import { pin, templateMissing } from './definition.js';
import { isPinned } from './settings.js';

export type CreateCommand = {
  actor: pb.Actor;
  uid: string;
  template: pb.TemplateRecord | undefined;
  /** The record under the name of `actor.sourceTag`, if that is set. */
  sourceTag?: pb.TagRecord;
  goldenTag?: pb.TagRecord;
  /** Needed if the template has external volumes. */
  offer?: Offer;
};

export function reserve(current: pb.ActorRecord | undefined, command: CreateCommand): ActorEvent[] {
  const { actor, uid, template, goldenTag } = command;
  if (!isVisible(template)) throw templateMissing(refOf(actor.actorTemplate));
  checkCanBeCreated(actor, present(template.spec), command.offer);
  const snapshot = actor.sourceTag && borrow(actor, template, command.sourceTag);
  checkNameIsFree(actorKind, current);

  const pinned = pin(template);
  if (actor.metadata?.atespace === goldenAtespace) {
    const snapshotConfig = {
      ...present(pinned.template.snapshotConfig),
      onCommit: pb.SnapshotContentScope.FULL,
    };
    pinned.template = { ...pinned.template, snapshotConfig };
  }
  const metadata = create(pb.ResourceMetadataSchema, { ...refOf(actor.metadata), uid });
  // Held even if it is not to be used: the actor's own settings, which come later, have the last word.
  const golden = !snapshot && isVisible(goldenTag) ? goldenTag.snapshot : undefined;
  return [create(pb.ActorReservedSchema, { actor: { ...actor, metadata }, ...pinned, snapshot, golden })];
}

/** What a pending actor depends on beside its atespace, read again after it was appended. */
export type Parents = { template?: pb.TemplateRecord; tag?: pb.TagRecord };

/** A tag that is gone by now may have been collected before the actor held its data. */
export function refusalOfParents(actor: pb.ActorRecord, { template, tag }: Parents): TorporError | undefined {
  const borrowed = actor.snapshot ?? actor.golden;
  if (borrowed && tag?.snapshot?.id !== borrowed.id) {
    return preconditionFailed(
      'TAG_MISSING',
      'The tag that the actor was to start from has just been deleted.',
    );
  }
  const isOrphan = isGoldenActor(actor) && !isPinned(actor, template);
  return isOrphan ? templateMissing(refOf(actor.template?.metadata)) : undefined;
}

export const settle: Settle<pb.ActorRecord, ActorEvent> = settlingBy(
  pb.ActorCreatedSchema,
  pb.ActorCreationUndoneSchema,
);

function borrow(
  actor: pb.Actor,
  template: pb.TemplateRecord,
  tag: pb.TagRecord | undefined,
): pb.StoredSnapshot {
  const name = formatRef(present(actor.sourceTag));
  if (!isVisible(tag))
    throw preconditionFailed('TAG_MISSING', `source_tag: there is no tag "${name}". Create it first.`);
  if (tag.scope !== pb.TagScope.PUBLISHED && tag.metadata?.atespace !== actor.metadata?.atespace) {
    throw preconditionFailed(
      'TAG_NOT_PUBLISHED',
      `source_tag: "${name}" is for its own atespace alone. Publish it first.`,
    );
  }
  if (tag.snapshot?.templateUid !== template.metadata?.uid) {
    throw preconditionFailed(
      'TAG_OF_OTHER_TEMPLATE',
      `source_tag: "${name}" was not made under this template. Name the template that it was made under.`,
    );
  }
  return present(tag.snapshot);
}
