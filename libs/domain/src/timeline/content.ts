import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { holdsOfSnapshot } from '../actor/snapshot-keys.js';
import { blobHold } from '../image/blob-keys.js';
import { present } from '../kind.js';
import { imagesOf } from '../template/template-kind.js';

/** What a point keeps of an actor. Whatever is on a worker is no part of it. */
export function contentOf(actor: pb.ActorRecord): pb.PointContent {
  const { snapshot, snapshotTime, golden, template, templateSettings, imagesToPull } = actor;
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
  });
}

type Content = Pick<pb.PointContent, 'snapshot' | 'golden' | 'template'>;

export const holdsOfContent = ({ snapshot, golden, template }: Content): string[] => [
  ...holdsOfSnapshot(snapshot),
  ...holdsOfSnapshot(golden),
  ...imagesOf(present(template)).map(blobHold),
];

/** The points whose data an actor holds itself: those that are not filed yet, and the one that it is returning to. */
export const contentsCarriedBy = ({ timeline, operation }: pb.ActorRecord): pb.PointContent[] =>
  [...(timeline?.unfiled ?? []), operation?.rewind].flatMap((carried) => carried?.content ?? []);
