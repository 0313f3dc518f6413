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
  payerOf,
  type ResourceRecord,
  storedByActor,
  storedByImage,
  storedByTag,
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
  /** Whether its rows have the column `sequence`. */
  sequenced?: boolean;
}

export const atespaceListing: Listing<AtespaceRecord> = {
  kind: atespaceKind,
  entity: AtespaceRow,
};

export const templateListing: Listing<TemplateRecord> = {
  kind: templateKind,
  entity: TemplateRow,
  columns: (template) => ({ uid: template.metadata?.uid, unbuilt: !isBuildOver(template) }),
};

export const tagListing: Listing<TagRecord> = {
  kind: tagKind,
  entity: TagRow,
  columns: (tag) => ({ stored: storedByTag(tag) }),
};

export const workerListing: Listing<WorkerRecord> = { kind: workerKind, entity: WorkerRow };

export const imageListing: Listing<ImageRecord> = {
  kind: imageKind,
  entity: ImageRow,
  columns: (image) => ({ stored: storedByImage(image), digest: image.reference.split('@').at(-1) }),
};

export const uploadListing: Listing<UploadRecord> = { kind: uploadKind, entity: UploadRow };

export const actorListing: Listing<ActorRecord> = {
  kind: actorKind,
  entity: ActorRow,
  sequenced: true,
  columns: (actor) => ({
    uid: actor.metadata?.uid,
    payer: payerOf(actor),
    stored: storedByActor(actor),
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
