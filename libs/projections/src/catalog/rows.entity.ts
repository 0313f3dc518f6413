import { Entity, PrimaryKey, Property } from '@mikro-orm/core';
import { type Ownable, type Stored } from '#domain';

@Entity({ abstract: true })
export abstract class ResourceRow {
  /** Empty for a global resource. */
  @PrimaryKey({ type: 'text' })
  atespace!: string;

  @PrimaryKey({ type: 'text' })
  name!: string;

  @Property({ type: 'boolean' })
  pending!: boolean;

  /** Binary protobuf, because users' text may hold a NUL, which jsonb refuses. */
  @Property({ type: 'blob' })
  record!: Buffer;
}

/** Of a kind that counts towards its atespace's stored bytes. */
@Entity({ abstract: true })
export abstract class StoringRow extends ResourceRow {
  @Property({ type: 'json' })
  stored!: Stored;
}

@Entity({ tableName: 'atespace' })
export class AtespaceRow extends ResourceRow {}

@Entity({ tableName: 'template' })
export class TemplateRow extends ResourceRow {
  @Property({ type: 'text' })
  uid!: string;

  /** Whether its golden build has yet to end. */
  @Property({ type: 'boolean' })
  unbuilt!: boolean;
}

@Entity({ tableName: 'tag' })
export class TagRow extends StoringRow {}

@Entity({ tableName: 'volume' })
export class VolumeRow extends StoringRow {
  @Property({ type: 'text', nullable: true })
  stackUid!: string | null;

  @Property({ type: 'text' })
  storageClass!: string;
}

@Entity({ tableName: 'volume_snapshot' })
export class VolumeSnapshotRow extends StoringRow {}

@Entity({ tableName: 'access_user' })
export class UserRow extends ResourceRow {}

@Entity({ tableName: 'access_policy' })
export class PolicyRow extends ResourceRow {}

@Entity({ tableName: 'access_token' })
export class TokenRow extends ResourceRow {
  @Property({ type: 'text' })
  userUid!: string;
}
@Entity({ tableName: 'secret' })
export class SecretRow extends ResourceRow {
  @Property({ type: 'text', nullable: true })
  stackUid!: string | null;
}

@Entity({ tableName: 'registry' })
export class RegistryRow extends ResourceRow {}

@Entity({ tableName: 'webhook' })
export class WebhookRow extends ResourceRow {}

@Entity({ tableName: 'configmap' })
export class ConfigMapRow extends ResourceRow {
  @Property({ type: 'text', nullable: true })
  stackUid!: string | null;
}

@Entity({ tableName: 'worker' })
export class WorkerRow extends ResourceRow {}

@Entity({ tableName: 'image' })
export class ImageRow extends StoringRow {
  @Property({ type: 'text' })
  digest!: string;
}

@Entity({ tableName: 'upload' })
export class UploadRow extends ResourceRow {}

@Entity({ tableName: 'actor' })
export class ActorRow extends StoringRow {
  @Property({ type: 'text', nullable: true })
  stackUid!: string | null;

  /** Of its last message in the log, which for a pending actor is its reservation. */
  @Property({ type: 'bigint' })
  sequence!: number;

  /** The atespace against whose quota it runs. */
  @Property({ type: 'text' })
  payer!: string;

  @Property({ type: 'text' })
  uid!: string;

  @Property({ type: 'text' })
  templateUid!: string;

  /** As ATESPACE/NAME. */
  @Property({ type: 'text' })
  templateName!: string;

  @Property({ type: 'smallint' })
  state!: number;

  /** Each label twice: as its key, and as key=value. */
  @Property({ type: 'array' })
  labels!: string[];

  /** The worker that runs it or has its capture. */
  @Property({ type: 'text', nullable: true })
  holder!: string | null;

  /** Whether it takes up room on that worker. */
  @Property({ type: 'boolean' })
  placed!: boolean;

  /** When its present operation began. */
  @Property({ type: 'datetime', nullable: true })
  busySince!: Date | null;

  @Property({ type: 'double' })
  cpuMillis!: number;

  @Property({ type: 'double' })
  memoryBytes!: number;

  /** While it is suspended: the memory in the snapshot that it would wake from. */
  @Property({ type: 'double' })
  savedMemoryBytes!: number;
}

/** For the listing of a kind that a stack can own. */
export const stackColumnOf = ({ stack }: Ownable): { stackUid: string | null } => ({
  stackUid: stack?.uid ?? null,
});
