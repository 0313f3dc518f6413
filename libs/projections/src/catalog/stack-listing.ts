import { Entity, Property } from '@mikro-orm/core';
import { compositionOf, presentSpec, stackKind } from '#domain';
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

  /** Empty if it names none. */
  @Property({ type: 'text' })
  blueprint!: string;

  /** Whether its blueprint has it observe anything. */
  @Property({ type: 'boolean' })
  observing!: boolean;

  /** Whether requests have made it grow beyond its minimum. */
  @Property({ type: 'boolean' })
  grown!: boolean;
}

export const stackListing: Listing<StackRecord> = {
  kind: stackKind,
  entity: StackRow,
  columns: (stack) => ({
    evaluating: stack.evaluating,
    blueprint: presentSpec(stack).blueprint,
    observing: compositionOf(presentSpec(stack)).observes.length > 0,
    dependent: presentSpec(stack).dependsOn.length > 0,
    grown: Boolean(stack.status?.scales.length),
  }),
};
