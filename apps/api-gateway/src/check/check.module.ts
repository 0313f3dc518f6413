import { Module } from '@nestjs/common';
import { ProjectedRowsModule } from '#projections';
import { SnapshotStores, storeProvider } from '#service-host';
import { CheckController } from './check.controller.js';
import { LoggedStates } from './logged-states.js';
import { ProjectionsComparison } from './projections-comparison.js';
import { SchedulerComparison } from './scheduler-comparison.js';
import { StoreComparison } from './store-comparison.js';
import { WorkersComparison } from './workers-comparison.js';

@Module({
  imports: [ProjectedRowsModule],
  controllers: [CheckController],
  providers: [
    LoggedStates,
    ProjectionsComparison,
    SchedulerComparison,
    SnapshotStores,
    StoreComparison,
    WorkersComparison,
    storeProvider,
  ],
})
export class CheckModule {}
