import { Migration } from '@mikro-orm/migrations';
import { resourceColumns } from './0001-create-tables.js';

export class Stacks extends Migration {
  override async up(): Promise<void> {
    this.addSql(
      `create table stack (${resourceColumns}, evaluating boolean not null, dependent boolean not null)`,
    );
    this.addSql('create index stack_evaluating on stack (atespace, name) where evaluating');
    for (const table of ['actor', 'secret', 'configmap', 'volume', 'timer']) {
      this.addSql(`alter table ${table} add column stack_uid text`);
      this.addSql(
        `create index ${table}_of_stack on ${table} (stack_uid, atespace, name) where stack_uid is not null`,
      );
    }
  }
}
