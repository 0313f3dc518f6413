import type { MigrationObject } from '@mikro-orm/core';
import { CreateTables } from './0001-create-tables.js';
import { CreateAccessTables } from './0002-access.js';
import { Secrets } from './0003-secrets.js';
import { AuditAndImageOwners } from './0004-audit-and-image-owners.js';
import { CountUsage } from './0005-count-usage.js';
import { BundleHolds } from './0006-bundle-holds.js';
import { Points } from './0007-points.js';
import { Timers } from './0008-timers.js';
import { SearchActors } from './0009-search-actors.js';
import { Volumes } from './0010-volumes.js';
import { Webhooks } from './0011-webhooks.js';
import { Meters } from './0012-meters.js';
import { Operations } from './0013-operations.js';
import { Stacks } from './0014-stacks.js';
import { Blueprints } from './0015-blueprints.js';
import { GrownStacks } from './0016-grown-stacks.js';
import { SavedMemory } from './0017-saved-memory.js';
import { PointUids } from './0018-point-uids.js';

/** Listed, not found on disk, so that they load the same from source and from a package. */
export const migrations: MigrationObject[] = [
  { name: '0001-create-tables', class: CreateTables },
  { name: '0002-access', class: CreateAccessTables },
  { name: '0003-secrets', class: Secrets },
  { name: '0004-audit-and-image-owners', class: AuditAndImageOwners },
  { name: '0005-count-usage', class: CountUsage },
  { name: '0006-bundle-holds', class: BundleHolds },
  { name: '0007-points', class: Points },
  { name: '0008-timers', class: Timers },
  { name: '0009-search-actors', class: SearchActors },
  { name: '0010-volumes', class: Volumes },
  { name: '0011-webhooks', class: Webhooks },
  { name: '0012-meters', class: Meters },
  { name: '0013-operations', class: Operations },
  { name: '0014-stacks', class: Stacks },
  { name: '0015-blueprints', class: Blueprints },
  { name: '0016-grown-stacks', class: GrownStacks },
  { name: '0017-saved-memory', class: SavedMemory },
  { name: '0018-point-uids', class: PointUids },
];
