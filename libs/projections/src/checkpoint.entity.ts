import { BigIntType, Entity, PrimaryKey, Property } from '@mikro-orm/core';

/** How far a projection has read. It moves in the same transaction as the projection's rows. */
@Entity({ tableName: 'checkpoint' })
export class CheckpointRow {
  @PrimaryKey({ type: 'text' })
  projection!: string;

  @Property({ type: 'text' })
  logId!: string;

  @Property({ type: new BigIntType('number') })
  sequence!: number;
}
