import { Migration } from '@mikro-orm/migrations';

export class AuditAndImageOwners extends Migration {
  override async up(): Promise<void> {
    // Without its checkpoint the catalog is built again, which fills the new column.
    this.addSql("delete from checkpoint where projection = 'catalog'");
    this.addSql("alter table image add column digest text not null default ''");
    this.addSql('create index image_by_digest on image (digest)');

    this.addSql('create table audit_checkpoint (log_id text primary key, sequence bigint not null)');
    this.addSql(`create table audit (
      id text primary key,
      sequence bigint not null,
      time timestamptz not null,
      principal text not null,
      action text not null,
      resource text not null,
      resource_ref text not null,
      atespace text not null,
      outcome smallint not null,
      record bytea not null)`);
    this.addSql('create index audit_by_sequence on audit (sequence)');
    this.addSql('create index audit_by_time on audit (time, sequence)');
    for (const column of ['principal', 'action', 'resource', 'resource_ref', 'atespace', 'outcome'])
      this.addSql(`create index audit_by_${column} on audit (${column}, time, sequence)`);
  }
}
