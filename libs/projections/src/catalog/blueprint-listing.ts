import { Entity } from '@mikro-orm/core';
import { blueprintKind } from '#domain';
import type { BlueprintRecord } from '#protocol';
import type { Listing } from './listings.js';
import { ResourceRow } from './rows.entity.js';

@Entity({ tableName: 'blueprint' })
class BlueprintRow extends ResourceRow {}

export const blueprintListing: Listing<BlueprintRecord> = { kind: blueprintKind, entity: BlueprintRow };
