import { Module } from '@nestjs/common';
import { AllowedRegistries } from '#images';
import { CatalogModule, HoldsModule } from '#projections';
import { QuotasModule } from '#quotas';
import { readVariable } from '#service-host';
import { StoresModule } from '../store-claims.js';
import { BlobCollector } from './blob-collector.js';
import { ImagesController } from './images.controller.js';
import { LiveBlobs } from './live-blobs.js';
import { Puller } from './puller.js';
import { RegistryLogins } from './registry-logins.js';
import { StoredImages } from './stored-images.js';
import { SweepGate } from './sweep-gate.js';
import { Uploads } from './uploads.js';

@Module({
  imports: [CatalogModule, HoldsModule, QuotasModule, StoresModule],
  controllers: [ImagesController],
  providers: [
    BlobCollector,
    LiveBlobs,
    Puller,
    RegistryLogins,
    StoredImages,
    SweepGate,
    Uploads,
    {
      provide: AllowedRegistries,
      useFactory: () => new AllowedRegistries(readVariable('TORPOR_REGISTRIES')),
    },
  ],
  exports: [LiveBlobs, BlobCollector],
})
export class ImagesModule {}
