import { Migration } from '@mikro-orm/migrations';
import { resourceColumns } from './0001-create-tables.js';

export class Meters extends Migration {
  override async up(): Promise<void> {
    this.addSql(`create table meter (${resourceColumns}, time timestamptz not null)`);
    this.addSql('create index meter_by_time on meter (time)');
    this.addSql(`create table meter_line (
      meter text collate "C" not null,
      payer text collate "C" not null,
      payer_uid text collate "C" not null,
      time timestamptz not null,
      awake_ms bigint not null,
      cpu_ms bigint not null,
      stored_bytes bigint,
      primary key (meter, payer_uid))`);
    this.addSql('create index meter_line_by_payer on meter_line (payer, payer_uid, time)');
  }
}
