import { Migration } from '@mikro-orm/migrations';
import { resourceColumns } from './0001-create-tables.js';

export class Points extends Migration {
  override async up(): Promise<void> {
    this.addSql(
      `create table actor_point (${resourceColumns},
         stored jsonb not null, actor_uid text not null, summary bytea not null)`,
    );
    this.addSql('create index point_by_actor on actor_point (actor_uid)');
  }
}
