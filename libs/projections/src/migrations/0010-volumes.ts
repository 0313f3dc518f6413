import { Migration } from '@mikro-orm/migrations';
import { resourceColumns } from './0001-create-tables.js';

export class Volumes extends Migration {
  override async up(): Promise<void> {
    this.addSql(
      `create table volume (${resourceColumns}, stored jsonb not null, storage_class text not null)`,
    );
    this.addSql(`create table volume_snapshot (${resourceColumns}, stored jsonb not null)`);
  }
}
