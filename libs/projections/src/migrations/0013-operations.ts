import { Migration } from '@mikro-orm/migrations';
import { resourceColumns } from './0001-create-tables.js';

export class Operations extends Migration {
  override async up(): Promise<void> {
    this.addSql(`create table operation (${resourceColumns}, at_work boolean not null)`);
    this.addSql('create index operation_at_work on operation (atespace, name) where at_work');
  }
}
