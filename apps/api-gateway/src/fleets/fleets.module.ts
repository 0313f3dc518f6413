import { Module } from '@nestjs/common';
import { CatalogModule } from '#projections';
import { SearchController } from './search.controller.js';

@Module({ imports: [CatalogModule], controllers: [SearchController] })
export class FleetsModule {}
