import { Module } from '@nestjs/common';
import { CatalogModule } from '#projections';
import { FleetOperationsController } from './operations.controller.js';
import { SearchController } from './search.controller.js';
import { UsageController } from './usage.controller.js';

@Module({
  imports: [CatalogModule],
  controllers: [FleetOperationsController, SearchController, UsageController],
})
export class FleetsModule {}
