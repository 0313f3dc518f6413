import { Migration } from '@mikro-orm/migrations';
import { resourceColumns } from './0001-create-tables.js';

export class Secrets extends Migration {
  override async up(): Promise<void> {
    for (const table of ['secret', 'configmap', 'registry'])
      this.addSql(`create table ${table} (${resourceColumns})`);
  }
}
