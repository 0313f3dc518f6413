import { Module } from '@nestjs/common';
import { storeProvider } from '#service-host';
import { ImagesController } from './images.controller.js';

@Module({ controllers: [ImagesController], providers: [storeProvider] })
export class ImagesModule {}
