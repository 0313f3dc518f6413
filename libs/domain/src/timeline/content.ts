import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { holdsOfSnapshot } from '../actor/snapshot-keys.js';
import { blobHold } from '../image/blob-keys.js';
import { present } from '../kind.js';
import { imagesOf } from '../template/template-kind.js';

/** What a point keeps of an actor. Whatever is on a worker is no part of it. */
export function contentOf(actor: pb.ActorRecord): pb.PointContent {
  const { snapshot, snapshotTime, golden, template, templateSettings, imagesToPull, upgrades } = actor;
  // During a suspend, the request is about the snapshot that is still to come.
  const bootsAfresh = actor.bootsAfresh && actor.state !== pb.ActorState.SUSPENDING;
  return create(pb.PointContentSchema, {
    snapshot,
    snapshotTime,
    golden,
    template,
    templateSettings,
    imagesToPull,
    bootsAfresh,
    upgrades,
  });
}

type Content = Pick<pb.PointContent, 'snapshot' | 'golden' | 'template'>;

export const holdsOfContent = ({ snapshot, golden, template }: Content): string[] => [
  ...holdsOfSnapshot(snapshot),
  ...holdsOfSnapshot(golden),
  ...imagesOf(present(template)).map(blobHold),
];

/** What an actor holds beside its own: the points that are not filed yet, and what it is being moved to. */
export const contentsCarriedBy = ({ timeline, operation }: pb.ActorRecord): Content[] =>
  [
    ...(timeline?.unfiled ?? []).map(({ content }) => content),
    operation?.rewind?.content,
    operation?.upgrade?.change,
  ].filter((content) => content !== undefined);
