import { Entity, Property } from '@mikro-orm/core';
import { isAtWork, operationKind } from '#domain';
import type { OperationRecord } from '#protocol';
import type { Listing } from './listings.js';
import { ResourceRow } from './rows.entity.js';

@Entity({ tableName: 'operation' })
class OperationRow extends ResourceRow {
  @Property({ type: 'boolean' })
  atWork!: boolean;
}

export const operationListing: Listing<OperationRecord> = {
  kind: operationKind,
  entity: OperationRow,
  columns: (operation) => ({ atWork: isAtWork(operation) }),
};
