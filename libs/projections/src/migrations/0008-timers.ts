import { Migration } from '@mikro-orm/migrations';
import { resourceColumns } from './0001-create-tables.js';

export class Timers extends Migration {
  override async up(): Promise<void> {
    this.addSql(`create table timer (${resourceColumns},
      actor_uid text collate "C" not null,
      due_time timestamptz,
      attempting boolean not null)`);
    this.addSql('create index timer_by_actor on timer (actor_uid)');
    this.addSql('create index timer_due on timer (due_time, atespace) where due_time is not null');
    this.addSql('create index timer_attempting on timer (atespace) where attempting');
  }
}
