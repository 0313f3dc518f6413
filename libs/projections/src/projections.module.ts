import { Module } from '@nestjs/common';
import { readVariable } from '#service-host';
import { AuditIndex } from './audit/audit-index.js';
import { Accounts } from './catalog/accounts.js';
import { Belongings } from './catalog/belongings.js';
import { Catalog } from './catalog/catalog.js';
import { KeptPoints } from './catalog/kept-points.js';
import { Meters } from './catalog/meters.js';
import { Usage } from './catalog/usage.js';
import { Database } from './database.js';
import { Holds } from './holds/holds.js';
import { ProjectedRows } from './projected-rows.js';
import { ProjectionAccess } from './projection-access.js';
import { Replays } from './replays.js';
import { TimerIndex } from './timers/timer-index.js';

@Module({
  providers: [
    {
      provide: Database,
      useFactory: () => new Database(readVariable('TORPOR_POSTGRES_URL')),
    },
    ProjectionAccess,
  ],
  exports: [Database, ProjectionAccess],
})
class DatabaseModule {}

@Module({
  imports: [DatabaseModule],
  providers: [Accounts, Belongings, Catalog, KeptPoints, Meters, TimerIndex, Usage],
  exports: [Accounts, Belongings, Catalog, KeptPoints, Meters, TimerIndex, Usage],
})
export class CatalogModule {}

@Module({ imports: [DatabaseModule], providers: [Holds], exports: [Holds] })
export class HoldsModule {}

@Module({
  imports: [DatabaseModule, CatalogModule, HoldsModule],
  providers: [ProjectedRows],
  exports: [ProjectedRows],
})
export class ProjectedRowsModule {}

@Module({ imports: [DatabaseModule], providers: [Replays], exports: [Replays] })
export class ReplaysModule {}

@Module({ imports: [DatabaseModule], providers: [AuditIndex], exports: [AuditIndex] })
export class AuditIndexModule {}
