import { Archive } from './archive.js';
import { LocalDriver } from './local-driver.js';
import { Shelf } from './shelf.js';
import { StayReview } from './stay-review.js';
import { StoreDriver } from './store-driver.js';
import { Volumes } from './volumes.js';

export { VolumesController } from './volumes.controller.js';

export const volumeProviders = [Archive, LocalDriver, Shelf, StayReview, StoreDriver, Volumes];
