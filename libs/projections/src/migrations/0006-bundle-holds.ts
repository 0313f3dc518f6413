import { Migration } from '@mikro-orm/migrations';

export class BundleHolds extends Migration {
  override async up(): Promise<void> {
    this.addSql('drop table hold');
    this.addSql(
      'create table hold (bundle uuid not null, key text collate "C" not null, primary key (bundle, key))',
    );
    this.addSql('create index hold_by_key on hold (key)');
    this.addSql(
      'create table holding (holder text collate "C" not null, bundle uuid not null, primary key (holder, bundle))',
    );
    this.addSql('create index holding_by_bundle on holding (bundle)');
    // The projection starts over, and nothing is collected until it has caught up.
    this.addSql("delete from checkpoint where projection = 'holds'");
  }
}
