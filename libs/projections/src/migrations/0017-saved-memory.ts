import { Migration } from '@mikro-orm/migrations';

export class SavedMemory extends Migration {
  override async up(): Promise<void> {
    this.addSql('alter table actor add column saved_memory_bytes double precision not null default 0');
  }
}
