import { timestampDate } from '@bufbuild/protobuf/wkt';
import { Entity, PrimaryKey, Property } from '@mikro-orm/core';
import { meterKind, present } from '#domain';
import type { MeterRecord } from '#protocol';
import { executeBound } from '../projection.js';
import type { Listing } from './listings.js';
import { ResourceRow } from './rows.entity.js';

@Entity({ tableName: 'meter' })
class MeterRow extends ResourceRow {
  @Property({ type: 'datetime' })
  time!: Date;
}

/** A meter's lines again, so that one atespace's can be summed without opening the others'. */
@Entity({ tableName: 'meter_line' })
class MeterLineRow {
  @PrimaryKey({ type: 'text' })
  meter!: string;

  @PrimaryKey({ type: 'text' })
  payerUid!: string;
}

const timeOf = ({ time }: MeterRecord): Date => timestampDate(present(time));

export const meterListing: Listing<MeterRecord> = {
  kind: meterKind,
  entity: MeterRow,
  columns: (meter) => ({ time: timeOf(meter) }),
  details: {
    entity: MeterLineRow,
    async replace(em, names, meters) {
      const rows = meters.flatMap((meter) =>
        meter.lines.map((line) => ({
          meter: meter.metadata?.name,
          payer: line.atespace,
          payer_uid: line.atespaceUid,
          time: timeOf(meter),
          awake_ms: line.awakeMs,
          cpu_ms: line.cpuMs,
          stored_bytes: line.storedBytes?.toString(),
        })),
      );
      await executeBound(em, 'delete from meter_line where meter = any(?)', [names]);
      await executeBound(
        em,
        'insert into meter_line select * from json_populate_recordset(null::meter_line, ?)',
        [JSON.stringify(rows)],
      );
    },
  },
};
