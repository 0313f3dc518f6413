import { isMessage } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { blobHold, digestOfBlobKey } from '../image/blob-keys.js';
import type { ResourceRecord } from '../kind.js';

/** An object, and the name of the store that has it. The default store's name is empty. */
export type ObjectPlace = { store: string; key: string };

/** The snapshots that a resource can be restored from. A pending one may yet be undone for the lack of its. */
export function snapshotsOf(state: ResourceRecord): pb.StoredSnapshot[] {
  if (state.pending) return [];
  if (isMessage(state, pb.TagRecordSchema)) return state.snapshot ? [state.snapshot] : [];
  if (isMessage(state, pb.VolumeRecordSchema) || isMessage(state, pb.VolumeSnapshotRecordSchema))
    return state.content?.snapshot ? [state.content.snapshot] : [];
  const saved = isMessage(state, pb.ActorRecordSchema)
    ? [state, ...(state.timeline?.unfiled ?? []).map(({ content }) => content)]
    : [isMessage(state, pb.PointRecordSchema) ? state.content : undefined];
  return saved.flatMap((each) => [each?.snapshot, each?.golden]).filter((snapshot) => snapshot !== undefined);
}

/**
 * What must be in the store. A resource may hold more: an upload under way, an image that is yet to be pulled,
 * a runtime that no snapshot has needed so far.
 */
export function objectsNeededBy(state: ResourceRecord): ObjectPlace[] {
  if (isMessage(state, pb.ImageRecordSchema))
    return state.blobs.map((digest) => ({ store: '', key: blobHold(digest) }));
  return snapshotsOf(state).flatMap(({ store, objects }) =>
    objects.map((key) => ({ store: digestOfBlobKey(key) ? '' : store, key })),
  );
}
