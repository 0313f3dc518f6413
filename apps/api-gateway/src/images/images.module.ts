import { Module } from '@nestjs/common';
import { CatalogModule } from '#projections';
import { storeProvider } from '#service-host';
import { ImagesController } from './images.controller.js';

@Module({ imports: [CatalogModule], controllers: [ImagesController], providers: [storeProvider] })
export class ImagesModule {}
