import type { ActorRecord, ImageRecord, PointRecord, StoredSnapshot, TagRecord } from '#protocol';

/** Sizes in bytes, by the id of what is stored. What several resources name counts once. */
export type Stored = Record<string, number>;

const sizesOf = (...saved: (Pick<StoredSnapshot, 'id' | 'bytes'> | undefined)[]): Stored =>
  Object.fromEntries(saved.flatMap((each) => (each ? [[each.id, Number(each.bytes)]] : [])));

/** A golden snapshot counts against the atespace of its template, and not against those that borrow it. */
export function storedByActor({ metadata, template, snapshot, golden, capture }: ActorRecord): Stored {
  const ownsTemplate = metadata?.atespace === template?.metadata?.atespace;
  return sizesOf(snapshot, capture, ownsTemplate ? golden : undefined);
}

export function storedByPoint({ metadata, content }: PointRecord): Stored {
  const ownsTemplate = metadata?.atespace === content?.template?.metadata?.atespace;
  return sizesOf(content?.snapshot, ownsTemplate ? content?.golden : undefined);
}

export const storedByTag = ({ snapshot }: TagRecord): Stored => sizesOf(snapshot);

export const storedByImage = ({ reference, sizeBytes }: ImageRecord): Stored =>
  sizesOf({ id: reference.slice(reference.lastIndexOf('@')), bytes: sizeBytes });
