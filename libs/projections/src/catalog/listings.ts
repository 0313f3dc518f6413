import { timestampDate } from '@bufbuild/protobuf/wkt';
import type { EntityClass } from '@mikro-orm/core';
import {
  actorKind,
  atespaceKind,
  bookingOf,
  holderOf,
  imageKind,
  isBuildOver,
  type Kind,
  type ResourceRecord,
  tagKind,
  templateKind,
  uploadKind,
  workerKind,
} from '#domain';
import type {
  ActorRecord,
  AtespaceRecord,
  ImageRecord,
  TagRecord,
  TemplateRecord,
  UploadRecord,
  WorkerRecord,
} from '#protocol';
import {
  ActorRow,
  AtespaceRow,
  ImageRow,
  type ResourceRow,
  TagRow,
  TemplateRow,
  UploadRow,
  WorkerRow,
} from './rows.entity.js';

/** How one kind appears in the catalog. */
export interface Listing<State extends ResourceRecord = ResourceRecord> {
  kind: Kind<State>;
  entity: EntityClass<ResourceRow>;
  /** Columns to search by, beyond those of every resource. */
  columns?(state: State): object;
}

export const atespaceListing: Listing<AtespaceRecord> = {
  kind: atespaceKind,
  entity: AtespaceRow,
};

export const templateListing: Listing<TemplateRecord> = {
  kind: templateKind,
  entity: TemplateRow,
  columns: (template) => ({ unbuilt: !isBuildOver(template) }),
};

export const tagListing: Listing<TagRecord> = { kind: tagKind, entity: TagRow };

export const workerListing: Listing<WorkerRecord> = { kind: workerKind, entity: WorkerRow };

export const imageListing: Listing<ImageRecord> = { kind: imageKind, entity: ImageRow };

export const uploadListing: Listing<UploadRecord> = { kind: uploadKind, entity: UploadRow };

export const actorListing: Listing<ActorRecord> = {
  kind: actorKind,
  entity: ActorRow,
  columns: (actor) => ({
    uid: actor.metadata?.uid,
    templateUid: actor.template?.metadata?.uid,
    holder: holderOf(actor) ?? null,
    placed: actor.placement !== undefined,
    busySince: actor.operation?.startTime ? timestampDate(actor.operation.startTime) : null,
    ...bookingOf(actor.template?.resources),
  }),
};

export const allListings: Listing[] = [
  atespaceListing,
  actorListing,
  tagListing,
  templateListing,
  workerListing,
  imageListing,
  uploadListing,
];
