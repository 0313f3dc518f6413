import { Migration } from '@mikro-orm/migrations';

export class CountUsage extends Migration {
  override async up(): Promise<void> {
    for (const table of ['actor', 'tag', 'image'])
      this.addSql(`alter table ${table} add stored jsonb not null default '{}'`);
    this.addSql(
      `alter table actor add sequence bigint not null default 0, add payer text not null default ''`,
    );
    this.addSql('create index actor_placed_by_payer on actor (payer) where placed');
    this.addSql(`alter table template add uid text collate "C" not null default ''`);
    // The catalog starts over, and so fills the new columns.
    this.addSql(`delete from checkpoint where projection = 'catalog'`);
  }
}
