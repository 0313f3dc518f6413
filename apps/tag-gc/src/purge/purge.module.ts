import { Module } from '@nestjs/common';
import { Erasure } from '#event-store';
import { CatalogModule, HoldsModule } from '#projections';
import { ImagesModule } from '../images/images.module.js';
import { StoredTraces } from './stored-traces.js';
import { TracesController } from './traces.controller.js';

@Module({
  imports: [CatalogModule, HoldsModule, ImagesModule],
  controllers: [TracesController],
  providers: [Erasure, StoredTraces],
})
export class PurgeModule {}
