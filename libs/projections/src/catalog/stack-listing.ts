import { Entity, Property } from '@mikro-orm/core';
import { presentSpec, stackKind } from '#domain';
import type { StackRecord } from '#protocol';
import type { Listing } from './listings.js';
import { ResourceRow } from './rows.entity.js';

@Entity({ tableName: 'stack' })
class StackRow extends ResourceRow {
  @Property({ type: 'boolean' })
  evaluating!: boolean;

  /** Whether it depends on any other. */
  @Property({ type: 'boolean' })
  dependent!: boolean;
}

export const stackListing: Listing<StackRecord> = {
  kind: stackKind,
  entity: StackRow,
  columns: (stack) => ({ evaluating: stack.evaluating, dependent: presentSpec(stack).dependsOn.length > 0 }),
};
