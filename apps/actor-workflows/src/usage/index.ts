import { Hosting } from './hosting.js';
import { StorageLevels } from './storage-levels.js';
import { WorkerMeters } from './worker-meters.js';

export { MeteringController } from './metering.controller.js';

export const usageProviders = [Hosting, StorageLevels, WorkerMeters];
