import { Migration } from '@mikro-orm/migrations';

const resourceColumns = `
  atespace text collate "C" not null,
  name text collate "C" not null,
  pending boolean not null,
  record bytea not null,
  primary key (atespace, name)`;

export class CreateAccessTables extends Migration {
  override async up(): Promise<void> {
    this.addSql(`create table access_user (${resourceColumns})`);
    this.addSql(`create table access_policy (${resourceColumns})`);
    this.addSql(`create table access_token (${resourceColumns}, user_uid text not null)`);
    this.addSql('create index access_token_by_user on access_token (user_uid)');
  }
}
