import { Migration } from '@mikro-orm/migrations';

export class SearchActors extends Migration {
  override async up(): Promise<void> {
    // The catalog starts over, and so fills the new columns.
    this.addSql(`delete from checkpoint where projection = 'catalog'`);
    this.addSql('truncate actor');
    this.addSql(`alter table actor
      add template_name text collate "C" not null, add state smallint not null, add labels text[] not null`);
    this.addSql('create index actor_by_name on actor (name)');
    this.addSql('create index actor_by_template on actor (template_name, atespace, name)');
    // Most actors are SUSPENDED, and the primary key finds those as quickly.
    this.addSql('create index actor_by_state on actor (state, atespace, name) where state <> 4');
    this.addSql(`create index actor_by_label on actor using gin (labels) where labels <> '{}'`);
  }
}
