import { Module } from '@nestjs/common';
import { CatalogModule } from '#projections';
import { storeProvider } from '#service-host';
import { ImagesController } from './images.controller.js';
import { TemplateImages } from './template-images.js';

@Module({
  imports: [CatalogModule],
  controllers: [ImagesController],
  providers: [storeProvider, TemplateImages],
  exports: [TemplateImages],
})
export class ImagesModule {}
