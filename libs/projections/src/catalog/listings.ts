import { timestampDate } from '@bufbuild/protobuf/wkt';
import type { EntityClass } from '@mikro-orm/core';
import type { EntityManager } from '@mikro-orm/postgresql';
import {
  actorKind,
  answersComeTo,
  atespaceKind,
  bookingOf,
  configMapKind,
  holderOf,
  imageKind,
  isBuildOver,
  type Kind,
  payerOf,
  policyKind,
  type ResourceRecord,
  registryKind,
  secretKind,
  storedByActor,
  storedByContent,
  storedByImage,
  storedByTag,
  storedByVolume,
  tagKind,
  templateKind,
  tokenKind,
  uploadKind,
  userKind,
  volumeKind,
  volumeSnapshotKind,
  webhookKind,
  workerKind,
} from '#domain';
import type {
  ActorRecord,
  AtespaceRecord,
  ImageRecord,
  PolicyRecord,
  RegistryRecord,
  TagRecord,
  TemplateRecord,
  TokenRecord,
  UploadRecord,
  UserRecord,
  ValueSetRecord,
  VolumeRecord,
  VolumeSnapshotRecord,
  WebhookRecord,
  WorkerRecord,
} from '#protocol';
import { timerListing } from '../timers/timer-listing.js';
import { blueprintListing } from './blueprint-listing.js';
import { meterListing } from './meter-listing.js';
import { operationListing } from './operation-listing.js';
import { pointListing } from './point-listing.js';
import {
  ActorRow,
  AtespaceRow,
  ConfigMapRow,
  ImageRow,
  PolicyRow,
  RegistryRow,
  type ResourceRow,
  SecretRow,
  stackColumnOf,
  TagRow,
  TemplateRow,
  TokenRow,
  UploadRow,
  UserRow,
  VolumeRow,
  VolumeSnapshotRow,
  WebhookRow,
  WorkerRow,
} from './rows.entity.js';
import { savedMemoryOf, searchColumnsOf } from './search.js';
import { stackListing } from './stack-listing.js';

/** How one kind appears in the catalog. */
export interface Listing<State extends ResourceRecord = ResourceRecord> {
  kind: Kind<State>;
  entity: EntityClass<ResourceRow>;
  /** Columns to search by, beyond those of every resource. */
  columns?(state: State): object;
  /** A second table, with any number of rows for each of a global kind. It gets the names that have changed, and those that still exist. */
  details?: {
    entity: EntityClass<object>;
    replace(em: EntityManager, names: string[], states: State[]): Promise<void>;
  };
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

export const volumeListing: Listing<VolumeRecord> = {
  kind: volumeKind,
  entity: VolumeRow,
  columns: (volume) => ({
    stored: storedByVolume(volume),
    storageClass: volume.spec?.storageClass,
    ...stackColumnOf(volume),
  }),
};

export const volumeSnapshotListing: Listing<VolumeSnapshotRecord> = {
  kind: volumeSnapshotKind,
  entity: VolumeSnapshotRow,
  columns: (snapshot) => ({ stored: storedByContent(snapshot) }),
};

export const userListing: Listing<UserRecord> = { kind: userKind, entity: UserRow };

export const policyListing: Listing<PolicyRecord> = { kind: policyKind, entity: PolicyRow };

export const tokenListing: Listing<TokenRecord> = {
  kind: tokenKind,
  entity: TokenRow,
  columns: ({ userUid }) => ({ userUid }),
};

export const workerListing: Listing<WorkerRecord> = { kind: workerKind, entity: WorkerRow };

export const secretListing: Listing<ValueSetRecord> = {
  kind: secretKind,
  entity: SecretRow,
  columns: stackColumnOf,
};

export const configMapListing: Listing<ValueSetRecord> = {
  kind: configMapKind,
  entity: ConfigMapRow,
  columns: stackColumnOf,
};

export const registryListing: Listing<RegistryRecord> = { kind: registryKind, entity: RegistryRow };

export const webhookListing: Listing<WebhookRecord> = { kind: webhookKind, entity: WebhookRow };

export const imageListing: Listing<ImageRecord> = {
  kind: imageKind,
  entity: ImageRow,
  columns: (image) => ({ stored: storedByImage(image), digest: image.reference.split('@').at(-1) }),
};

export const uploadListing: Listing<UploadRecord> = { kind: uploadKind, entity: UploadRow };

export const actorListing: Listing<ActorRecord> = {
  kind: actorKind,
  entity: ActorRow,
  columns: (actor) => ({
    uid: actor.metadata?.uid,
    payer: payerOf(actor),
    stored: storedByActor(actor),
    templateUid: actor.template?.metadata?.uid,
    ...searchColumnsOf(actor),
    ...stackColumnOf(actor),
    holder: holderOf(actor) ?? answersComeTo(actor) ?? null,
    placed: actor.placement !== undefined,
    busySince: actor.operation?.startTime ? timestampDate(actor.operation.startTime) : null,
    ...bookingOf(actor.template?.resources),
    savedMemoryBytes: savedMemoryOf(actor),
  }),
};

export const allListings: Listing[] = [
  atespaceListing,
  stackListing,
  actorListing,
  pointListing,
  tagListing,
  timerListing,
  volumeListing,
  volumeSnapshotListing,
  templateListing,
  secretListing,
  registryListing,
  configMapListing,
  webhookListing,
  blueprintListing,
  workerListing,
  operationListing,
  userListing,
  policyListing,
  tokenListing,
  meterListing,
  imageListing,
  uploadListing,
];
