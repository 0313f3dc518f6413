import { Migration } from '@mikro-orm/migrations';

export class GrownStacks extends Migration {
  override async up(): Promise<void> {
    this.addSql('alter table stack add column grown boolean not null default false');
    this.addSql('create index stack_grown on stack (atespace, name) where grown');
  }
}
