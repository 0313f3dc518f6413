import { Migration } from '@mikro-orm/migrations';

// Byte order, so that lists page the same whatever the database's locale.
export const resourceColumns = `
  atespace text collate "C" not null,
  name text collate "C" not null,
  pending boolean not null,
  record bytea not null,
  primary key (atespace, name)`;

export class CreateTables extends Migration {
  override async up(): Promise<void> {
    this.addSql(
      'create table checkpoint (projection text primary key, log_id text not null, sequence bigint not null)',
    );
    this.addSql(`create table atespace (${resourceColumns})`);
    this.addSql(`create table template (${resourceColumns}, unbuilt boolean not null)`);
    this.addSql('create index template_unbuilt on template (atespace, name) where unbuilt');
    this.addSql(`create table tag (${resourceColumns})`);
    this.addSql(`create table worker (${resourceColumns})`);
    this.addSql(`create table actor (${resourceColumns},
      uid text collate "C" not null,
      template_uid text not null,
      holder text,
      placed boolean not null,
      busy_since timestamptz,
      cpu_millis double precision not null,
      memory_bytes double precision not null)`);
    this.addSql('create index actor_by_holder on actor (holder, uid) where holder is not null');
    this.addSql('create index actor_placed_by_template on actor (template_uid) where placed');
    this.addSql('create index actor_busy on actor (busy_since) where busy_since is not null');
    this.addSql(`create table image (${resourceColumns})`);
    this.addSql(`create table upload (${resourceColumns})`);
    this.addSql('create table hold (holder text not null, key text not null, primary key (holder, key))');
    this.addSql('create index hold_by_key on hold (key)');
  }
}
