import { Migration } from '@mikro-orm/migrations';

export class PointUids extends Migration {
  override async up(): Promise<void> {
    this.addSql(`alter table actor_point add uid text collate "C" not null default ''`);
    // The catalog starts over, and so fills the new column.
    this.addSql(`delete from checkpoint where projection = 'catalog'`);
  }
}
