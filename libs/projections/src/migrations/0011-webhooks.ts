import { Migration } from '@mikro-orm/migrations';
import { resourceColumns } from './0001-create-tables.js';

export class Webhooks extends Migration {
  override async up(): Promise<void> {
    this.addSql(`create table webhook (${resourceColumns})`);
  }
}
