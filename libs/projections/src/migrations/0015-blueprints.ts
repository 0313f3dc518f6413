import { Migration } from '@mikro-orm/migrations';
import { resourceColumns } from './0001-create-tables.js';

export class Blueprints extends Migration {
  override async up(): Promise<void> {
    this.addSql(`create table blueprint (${resourceColumns})`);
    this.addSql("alter table stack add column blueprint text not null default ''");
    this.addSql('alter table stack add column observing boolean not null default false');
    this.addSql("create index stack_of_blueprint on stack (blueprint, atespace, name) where blueprint <> ''");
  }
}
